#include "ir/frontend/ptx_translator.h"

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ir/passes/warps.h"

namespace sarek::ir::frontend {
namespace {

std::optional<PtxType> ptx_type_named(absl::string_view name) {
  static constexpr std::pair<const char*, PtxType> kTypes[] = {
      {"pred", {kBool}},
      {"b8", {kU8}},
      {"u8", {kU8}},
      {"s8", {kI8}},
      {"b16", {kU16}},
      {"u16", {kU16}},
      {"s16", {kI16}},
      {"b32", {kU32}},
      {"u32", {kU32}},
      {"s32", {kI32}},
      {"b64", {kU64}},
      {"u64", {kU64}},
      {"s64", {kI64}},
      {"f32", {kF32}},
      {"f64", {kF64}},
      {"f16", {kU16, Packing::kHalves}},
      {"bf16", {kU16, Packing::kBfloats}},
      {"f16x2", {kU32, Packing::kHalves, true}},
      {"bf16x2", {kU32, Packing::kBfloats, true}},
      {"e4m3x2", {kU16, Packing::kE4M3, true}},
      {"e5m2x2", {kU16, Packing::kE5M2, true}},
      {"tf32", {kU32}}};
  return find(kTypes, name);
}

// The same bits, cut or extended.
Expr retyped(const Expr& value, Type type) {
  if (value->type == type) return value;
  if (type.is_bool() || value->type.is_bool()) return convert(type, value);
  const Expr bits =
      value->type.is_integer() ? value : bitcast(integer_type(value->type.size(), false), value);
  if (type.is_pointer()) return pointer_at(convert(kU64, bits));
  return type.is_integer() ? convert(type, bits)
                           : bitcast(type, convert(integer_type(type.size(), false), bits));
}

}  // namespace

PtxTranslator::PtxTranslator(Builder& out, Library library, absl::FunctionRef<void()> trap,
                             const Operands& operands)
    : out_(out), library_(library), trap_(trap), scopes_(1) {
  for (size_t i = 0; i < operands.size(); ++i)
    scopes_[0][absl::StrCat("%", i)] = {operands[i]->type.is_pointer() ? kU64 : operands[i]->type,
                                        operands[i]};
}

Expr PtxTranslator::operand(size_t index, Type type) {
  return retyped(scopes_[0].at(absl::StrCat("%", index)).value, type);
}

void PtxTranslator::reject() const { throw UnknownPtx{"'" + statement_->opcode() + "'"}; }

const PtxOperand& PtxTranslator::operand_at(size_t index) const {
  if (index >= statement_->operands.size()) reject();
  return statement_->operands[index];
}

PtxType PtxTranslator::type_at(size_t index) const {
  for (const std::string& qualifier : statement_->qualifiers) {
    if (const std::optional<PtxType> type = ptx_type_named(qualifier); type && index-- == 0)
      return *type;
  }
  reject();
}

// Nothing that changes a meaning is dropped in silence.
void PtxTranslator::allow(absl::string_view qualifiers) const {
  for (const std::string& qualifier : statement_->qualifiers) {
    const bool is_hint = qualifier.starts_with("L1::") || qualifier.starts_with("L2::");
    if (!is_hint && !ptx_type_named(qualifier) &&
        !absl::StrContains(qualifiers, absl::StrCat(" ", qualifier, " ")))
      reject();
  }
}

PtxTranslator::Register& PtxTranslator::find_register(const std::string& name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->find(name); found != scope->end()) return found->second;
  }
  throw UnknownPtx{"the name '" + name + "'", !absl::StrContains(name, '.')};
}

Expr PtxTranslator::literal(absl::string_view word, Type type) const {
  const bool is_negative = absl::ConsumePrefix(&word, "-");
  absl::ConsumeSuffix(&word, "U");
  const char kind = word.size() > 1 && word[0] == '0' ? absl::ascii_tolower(word[1]) : ' ';
  const bool has_prefix = absl::StrContains("xfdb", kind);
  if (double real = 0;
      type.is_float() && kind != 'f' && kind != 'd' && absl::SimpleAtod(word, &real))
    return float_constant(type, is_negative ? -real : real);
  Bits bits = 0;
  const int base = kind == 'b' ? 2 : has_prefix ? 16 : kind != ' ' ? 8 : 10;
  const auto [end, error] =
      std::from_chars(word.data() + (has_prefix ? 2 : 0), word.data() + word.size(), bits, base);
  if (error != std::errc{} || end != word.data() + word.size())
    throw UnknownPtx{absl::StrCat("the number '", word, "'")};
  if (kind != 'f' && kind != 'd')
    return type.is_bool() ? boolean(bits != 0) : constant(type, is_negative ? -bits : bits);
  Expr real = constant(kind == 'f' ? kF32 : kF64, bits);
  if (is_negative) real = unary(Op::kNeg, real);
  return type.is_float() ? convert(type, real) : retyped(real, type);
}

// Null for any other name.
Expr PtxTranslator::special_register(absl::string_view name) {
  static constexpr std::pair<const char*, Position> kPositions[] = {
      {"%tid.", Position::kLocalId},
      {"%ntid.", Position::kGroupSize},
      {"%ctaid.", Position::kGroupId},
      {"%nctaid.", Position::kGroupCount}};
  if (const auto which = find(kPositions, name.substr(0, name.size() - 1));
      which && name.back() >= 'x' && name.back() <= 'z')
    return position(*which, name.back() - 'x');
  if (name == "WARP_SZ") return word(kWarpSize);
  if (name == "%warpid") return binary(Op::kDiv, linear_thread_id(), word(kWarpSize));
  if (name == "%clock" || name == "%clock64") return out_.read_clock();
  if (name != "%laneid" && !absl::StartsWith(name, "%lanemask_")) return nullptr;
  const VarId lane = out_.kernel.add_variable("lane", kU32);
  out_.emit(Warp{WarpOp::kLane, lane, {}});
  if (name == "%laneid") return out_.kernel.read(lane);
  const Expr own = binary(Op::kShl, word(1), out_.kernel.read(lane));
  const Expr below = binary(Op::kSub, own, word(1));
  const std::pair<const char*, Expr> masks[] = {
      {"eq", own},
      {"lt", below},
      {"le", binary(Op::kOr, below, own)},
      {"ge", unary(Op::kNot, below)},
      {"gt", unary(Op::kNot, binary(Op::kOr, below, own))}};
  return find(masks, name.substr(std::strlen("%lanemask_"))).value_or(nullptr);
}

Expr PtxTranslator::read_as_held(const std::string& word) {
  if (Expr special = special_register(word)) return special;
  return absl::ascii_isdigit(word[0]) || word[0] == '-' ? literal(word, kU64)
                                                        : find_register(word).value;
}

Expr PtxTranslator::read(const std::string& word, Type type) {
  if (word.size() > 1 && word[0] == '!') return unary(Op::kNot, read(word.substr(1), kBool));
  return absl::ascii_isdigit(word[0]) || word[0] == '-' ? literal(word, type)
                                                        : retyped(read_as_held(word), type);
}

// A narrow result is extended by its own sign.
void PtxTranslator::write(const std::string& name, const Expr& value) {
  if (name == "_") return;
  Register& target = find_register(name);
  if (statement_->guard.empty()) {
    const bool fits = value->type.bits() == target.declared.bits();
    target.value = out_.hold(fits ? value : retyped(value, target.declared));
    return;
  }
  const VarId id = out_.kernel.add_variable("", target.declared);
  before_guard_.push_back({Assign{id, retyped(target.value, target.declared)}, out_.location});
  out_.emit(Assign{id, retyped(value, target.declared)});
  target.value = out_.kernel.read(id);
}

void PtxTranslator::declare() {
  allow("");
  const Type type = type_at(0).held;
  for (const PtxOperand& operand : statement_->operands) {
    const std::string& name = operand.words.front();
    const size_t bracket = name.find('<');
    uint8_t count = 0;
    if (bracket == std::string::npos) {
      scopes_.back()[name] = {type, constant(type, 0)};
    } else if (std::from_chars(&name[bracket + 1], &name.back(), count).ec != std::errc{}) {
      reject();
    }
    for (int i = 0; i < count; ++i)
      scopes_.back()[absl::StrCat(name.substr(0, bracket), i)] = {type, constant(type, 0)};
  }
}

// Braces split the bits, or join them.
void PtxTranslator::move() {
  allow("");
  const Type whole = type_at(0).held;
  const std::vector<std::string>& to = operand_at(0).words;
  const std::vector<std::string>& from = operand_at(1).words;
  const auto count = static_cast<int>(std::max(to.size(), from.size()));
  if (count == 1) {
    const bool is_pointer =
        whole.size() == 8 && from[0].starts_with('%') && read_as_held(from[0])->type.is_pointer();
    return give(is_pointer ? read_as_held(from[0]) : in(1, whole));
  }
  if (!whole.is_integer() || whole.size() % count != 0 || std::min(to.size(), from.size()) != 1)
    reject();
  const Type part = integer_type(whole.size() / count, false);
  Expr all = from.size() == 1 ? in(1, whole) : constant(whole, 0);
  for (int i = 0; i < count; ++i) {
    const Expr shift = constant(whole, static_cast<Bits>(i) * part.bits());
    if (from.size() == 1) {
      write(to[i], convert(part, binary(Op::kShr, all, shift)));
    } else {
      all = binary(Op::kOr, all, binary(Op::kShl, convert(whole, read(from[i], part)), shift));
    }
  }
  if (to.size() == 1) give(all);
}

void PtxTranslator::execute() {
  if (is("mov")) return move();
  if (is("cvt")) return conversion();
  if (is("trap")) return trap_();
  if (is("exit")) return out_.emit(Return{});
  if (memory_access() || synchronisation() || warp_operation() || comparison()) return;
  const PtxType type = type_at(0);
  if (type.packing           ? narrow_arithmetic()
      : type.held.is_float() ? float_arithmetic()
                             : bit_operation() || integer_arithmetic())
    return;
  reject();
}

void PtxTranslator::run(absl::string_view text) {
  const std::optional<std::vector<PtxStatement>> statements = parse_ptx(text);
  if (!statements) throw UnknownPtx{"a label, or a malformed statement"};
  for (const PtxStatement& statement : *statements) {
    statement_ = &statement;
    if (is("{")) {
      scopes_.emplace_back();
    } else if (is("}")) {
      if (scopes_.size() == 1) throw UnknownPtx{"a brace that another statement has opened"};
      scopes_.pop_back();
    } else if (is(".reg")) {
      declare();
    } else if (statement.guard.empty()) {
      execute();
    } else {
      const Expr test = read(statement.guard, kBool);
      Body guarded = out_.collect([&] { execute(); });
      out_.emit_all(std::exchange(before_guard_, {}));
      out_.emit(If{test, std::move(guarded), {}});
    }
  }
}

}  // namespace sarek::ir::frontend
