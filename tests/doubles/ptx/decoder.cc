#include "tests/doubles/ptx/decoder.h"

#include <algorithm>

namespace sarek::doubles::ptx {

Decoder::Decoder(Module& module, const Symbols& symbols)
    : module_(module),
      symbols_(symbols),
      function_(*module.functions.at(std::string(symbols.routine.name))),
      write_counts_(function_.slots) {}

void Decoder::count_writes(const Term& term, int scope) {
  if (term.kind == Term::Kind::kAddress) return;
  for (const Term& part : term.parts) count_writes(part, scope);
  if (term.kind != Term::Kind::kName) return;
  if (const std::optional<Symbol> found = symbols_.find(term, scope)) ++write_counts_[found->slot];
}

void Decoder::decode_all() {
  const std::vector<Statement>& statements = symbols_.routine.statements;
  for (const Statement& statement : statements) {
    if (!statement.operands.empty()) count_writes(statement.operands[0], statement.scope);
  }
  // Branches point into this.
  function_.code.resize(statements.size() + 1);
  function_.code.back().action = return_from_function;
  for (size_t i = 0; i < statements.size(); ++i) {
    const Statement& statement = statements[i];
    if (statement.is_labelled)
      std::erase_if(products_, [&](const auto& one) { return write_counts_[one.first] > 1; });
    Instruction& instruction = function_.code[i];
    instruction.action = decode(statement);
    if (statement.guard) instruction.guard = source(*statement.guard, kPredicate);
    instruction.line = statement.line;
    instruction.opcode = statement.opcode();
    for (const Slot slot : written_) products_.erase(slot);
    if (given_ && !statement.guard) products_[written_.front()] = *given_;
  }
}

Action Decoder::decode(const Statement& statement) {
  statement_ = &statement;
  modifiers_ = statement.modifiers;
  next_operand_ = 0;
  written_.clear();
  given_.reset();
  for (const auto family : {decode_access, decode_float, decode_integer, decode_bitwise,
                            decode_comparison, decode_conversion, decode_control, decode_warp,
                            decode_atomic, decode_video, decode_matrix, decode_tensor}) {
    Action action = family(*this);
    if (!action) continue;
    if (!modifiers_.empty()) refuse("the modifier ." + std::string(modifiers_[0]) + " is unknown");
    if (has_operand()) refuse("there are too many operands");
    return action;
  }
  refuse("the instruction is unknown");
}

bool Decoder::is(Words names) const { return std::ranges::count(names, name()) != 0; }

void Decoder::refuse(const std::string& why) const {
  throw Violation("PTX line " + std::to_string(statement_->line) + ", " + statement_->opcode() +
                  ": " + why);
}

bool Decoder::take(std::string_view modifier) { return take_any({modifier}).has_value(); }

std::optional<size_t> Decoder::take_any(Words choices) {
  const auto found = std::ranges::find_first_of(modifiers_, choices);
  if (found == modifiers_.end()) return std::nullopt;
  const size_t index = std::ranges::find(choices, *found) - choices.begin();
  modifiers_.erase(found);
  return index;
}

size_t Decoder::take_one(Words choices) {
  const std::optional<size_t> index = take_any(choices);
  if (!index) refuse("a modifier such as ." + std::string(*choices.begin()) + " is missing");
  return *index;
}

Space Decoder::take_space() {
  if (take("global")) return Space::kGlobal;
  if (take("const")) return Space::kConstant;
  if (take("local")) return Space::kLocal;
  if (take_any({"shared", "shared::cta"})) return Space::kShared;
  return take_any({"param", "param::entry", "param::func"}) ? Space::kParameter : Space::kGeneric;
}

Type Decoder::take_type(std::string_view allowed) {
  const auto found = std::ranges::find_if(modifiers_, Type::named);
  if (found == modifiers_.end()) refuse("a type is missing or unknown");
  const Type type = *Type::named(*found);
  const auto spaced = [](std::string_view words) { return ' ' + std::string(words) + ' '; };
  if (!allowed.empty() && spaced(allowed).find(spaced(type.name)) == std::string::npos)
    refuse("it does not take the type ." + std::string(type.name));
  modifiers_.erase(found);
  return type;
}

bool Decoder::has_float_type() const {
  const auto found = std::ranges::find_if(modifiers_, Type::named);
  return found != modifiers_.end() && Type::named(*found)->is_float();
}

const Term& Decoder::peek() const {
  if (!has_operand()) refuse("an operand is missing");
  return statement_->operands[next_operand_];
}

const Term& Decoder::term() {
  const Term& next = peek();
  ++next_operand_;
  return next;
}

Symbol Decoder::symbol(const Term& term) const {
  if (term.kind != Term::Kind::kName) refuse("a name is expected");
  const std::optional<Symbol> found = symbols_.find(term, statement_->scope);
  if (!found) {
    refuse(std::string(term.name) + (term.suffix.empty() ? "" : ".") + std::string(term.suffix) +
           " is unknown");
  }
  return *found;
}

Slot Decoder::result(const Term& term) {
  const Symbol found = symbol(term);
  if (found.space != Space::kRegister || (found.slot < kFixedSlots && found.slot != kSinkSlot))
    refuse(std::string(term.name) + " cannot be written");
  return written_.emplace_back(found.slot);
}

Operand Decoder::source(const Term& term, const Type& type) const {
  Operand operand = {.mask = low_bits(type.width()),
                     .sign = Bits{type.is_signed() && type.count == 1} << (type.bits - 1)};
  if (term.kind == Term::Kind::kName) {
    const Symbol found = symbol(term);
    operand.slot = found.slot;
    operand.constant = found.offset + term.bits + (term.is_negated ? 1 : 0);
  } else if (term.kind == Term::Kind::kInteger || term.kind == Term::Kind::kSingle ||
             term.kind == Term::Kind::kDouble) {
    operand.constant = term.literal(type);
  } else {
    refuse("a single value is expected");
  }
  return operand;
}

std::array<Slot, 2> Decoder::result_pair() {
  const Term& both = term();
  if (both.kind != Term::Kind::kPair) return {result(both), kSinkSlot};
  return {result(both.parts[0]), result(both.parts[1])};
}

std::vector<Term> Decoder::list(size_t count) {
  const Term& whole = term();
  std::vector<Term> parts = whole.kind == Term::Kind::kList ? whole.parts : std::vector{whole};
  if (parts.size() != count) refuse("a vector of " + std::to_string(count) + " is expected");
  return parts;
}

std::vector<Slot> Decoder::results(size_t count) {
  std::vector<Slot> slots;
  for (const Term& part : list(count)) slots.push_back(result(part));
  return slots;
}

std::vector<Operand> Decoder::sources(size_t count, const Type& type) {
  std::vector<Operand> operands;
  for (const Term& part : list(count)) operands.push_back(source(part, type));
  return operands;
}

Address Decoder::address(Space space) {
  const Term& whole = term();
  if (whole.kind != Term::Kind::kAddress || whole.parts.size() != 1)
    refuse("an address is expected");
  const Term& base = whole.parts[0];
  // A variable says its space itself.
  const Space own =
      space == Space::kGeneric && base.kind == Term::Kind::kName ? symbol(base).space : space;
  const bool is_short = own == Space::kShared || own == Space::kLocal;
  return {space, source(base, is_short ? kU32 : kU64), is_short ? window_of(own) : 0};
}

const Instruction* Decoder::label(const Term& term) const {
  const std::vector<Scope>& scopes = symbols_.routine.scopes;
  for (int scope = statement_->scope; scope >= 0; scope = scopes[scope].parent) {
    if (scopes[scope].labels.contains(term.name))
      return &function_.code[scopes[scope].labels.at(term.name)];
  }
  refuse("the label " + std::string(term.name) + " is unknown");
}

const std::vector<Term>& Decoder::branch_table(const Term& term) const {
  const std::vector<Scope>& scopes = symbols_.routine.scopes;
  for (int scope = statement_->scope; scope >= 0; scope = scopes[scope].parent) {
    if (scopes[scope].branch_tables.contains(term.name))
      return scopes[scope].branch_tables.at(term.name);
  }
  refuse("the table " + std::string(term.name) + " is unknown");
}

std::optional<Product> Decoder::product_in(const Term& term) const {
  if (term.kind != Term::Kind::kName) return std::nullopt;
  const auto found = products_.find(symbol(term).slot);
  return found != products_.end() ? std::optional(found->second) : std::nullopt;
}

Action Decoder::meet(Meeting meeting) {
  return [own = std::make_shared<const Meeting>(std::move(meeting))](Thread& thread) {
    thread.state = Thread::State::kWaiting;
    thread.meeting = own.get();
    thread.key = thread.get(own->key);
    if (own->kind == Meeting::Kind::kMasked && (thread.key >> thread.lane() & 1) == 0)
      throw Violation("the lane is not in its own mask");
    thread.stack.offers.clear();
    for (const Operand& offer : own->offers) thread.stack.offers.push_back(thread.get(offer));
  };
}

}  // namespace sarek::doubles::ptx
