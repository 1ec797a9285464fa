// PTX's instructions that touch memory, or involve other threads.
#include "absl/strings/match.h"
#include "ir/frontend/hinted_accesses.h"
#include "ir/frontend/ptx_translator.h"
#include "ir/warp_opcode.h"

namespace sarek::ir::frontend {

Expr PtxTranslator::address_at(size_t index, bool is_shared) {
  const PtxOperand& operand = operand_at(index);
  if (!operand.is_address) reject();
  Expr base = read_as_held(operand.words.front());
  if (!base->type.is_pointer()) {
    base = read(operand.words.front(), kU64);
    base = out_.hold(is_shared ? shared_pointer_at(base) : pointer_at(base));
  }
  for (size_t i = 1; i < operand.words.size(); ++i)
    base = offset(base, read(operand.words[i], kI32), 1);
  return base;
}

Scope PtxTranslator::scope() const {
  return has("sys") ? Scope::kSystem : has("cta") ? Scope::kGroup : Scope::kDevice;
}

void PtxTranslator::load_or_store() {
  allow(
      " global shared shared::cta const weak volatile relaxed acquire release cta gpu sys nc ca cg "
      "cs lu cv wb wt v2 v4 v8 ");
  const bool loads = !is("st");
  const Type type = type_at(0).held;
  const std::vector<std::string>& registers = operand_at(loads ? 0 : 1).words;
  if (registers.size() != (has("v8") ? 8U : has("v4") ? 4U : has("v2") ? 2U : 1U) || type.is_bool())
    reject();
  const Expr address = address_at(loads ? 1 : 0, has("shared") || has("shared::cta"));
  Operands values;
  for (const std::string& name : registers)
    values.push_back(loads ? out_.kernel.read(out_.kernel.add_variable("", type))
                           : read(name, type));
  CacheHint hint = CacheHint::kNone;
  for (size_t i = 1; i < static_cast<size_t>(CacheHint::kAsync); ++i) {
    if (hint == CacheHint::kNone && has(kCacheHintNames[i])) hint = static_cast<CacheHint>(i);
  }
  const auto access = [&](bool is_volatile) {
    out_.hint = is_volatile ? CacheHint::kNone : hint;
    for (uint32_t i = 0; i < values.size(); ++i) {
      const Expr place = offset(address, word(i), type.size());
      const MemoryAttributes attributes{
          1U << std::countr_zero((values.size() | i) * type.size() | 16), is_volatile};
      loads ? out_.emit(Load{values[i]->variable(), type, place, attributes})
            : out_.emit(Store{place, values[i], attributes});
    }
    out_.hint = CacheHint::kNone;
  };
  if (has("release")) out_.emit(Fence{scope()});
  if (has("volatile") || has("relaxed") || has("acquire") || has("release") || has("cv")) {
    access(true);
  } else if (hint > CacheHint::kReadOnly) {
    out_.branch(
        out_.once(out_.rereads, kRereadsName, kBool), [&] { access(true); },
        [&] { access(false); });
  } else {
    access(false);
  }
  if (has("acquire")) out_.emit(Fence{scope()});
  for (size_t i = 0; loads && i < values.size(); ++i) write(registers[i], values[i]);
}

void PtxTranslator::atomic() {
  static constexpr std::pair<const char*, AtomicOp> kAtomics[] = {
      {"add", AtomicOp::kAdd},
      {"min", AtomicOp::kMin},
      {"max", AtomicOp::kMax},
      {"and", AtomicOp::kAnd},
      {"or", AtomicOp::kOr},
      {"xor", AtomicOp::kXor},
      {"exch", AtomicOp::kExchange},
      {"cas", AtomicOp::kCompareExchange},
      {"inc", AtomicOp::kIncrementWrap},
      {"dec", AtomicOp::kDecrementWrap}};
  allow(
      " global shared shared::cta relaxed acquire release acq_rel cta gpu sys noftz add min max "
      "and or xor exch cas inc dec ");
  const PtxType type = type_at(0);
  const auto* row = std::ranges::find_if(kAtomics, [&](const auto& one) { return has(one.first); });
  if (row == std::end(kAtomics) || (type.packing && row->second != AtomicOp::kAdd)) reject();
  const AtomicOp op = !type.packing                      ? row->second
                      : type.packing == Packing::kHalves ? AtomicOp::kAddHalves
                                                         : AtomicOp::kAddBfloats;
  if (!accepts(op, type.held)) reject();
  const size_t first = is("atom") ? 1 : 0;
  const bool compares = op == AtomicOp::kCompareExchange;
  const VarId old = out_.kernel.add_variable("old", type.held);
  if (has("release") || has("acq_rel")) out_.emit(Fence{scope()});
  out_.emit(Atomic{old, op, address_at(first, has("shared") || has("shared::cta")),
                   in(first + (compares ? 2 : 1), type.held),
                   compares ? in(first + 1, type.held) : nullptr, scope()});
  if (has("acquire") || has("acq_rel")) out_.emit(Fence{scope()});
  if (is("atom")) give(out_.kernel.read(old));
}

// The copy is over at once, except on a device that takes its hint.
void PtxTranslator::async_copy() {
  allow(" async ca cg shared shared::cta global commit_group wait_group wait_all ");
  if (has("commit_group") || has("wait_all"))
    out_.emit(Fence{Scope::kThread, false, Fence::Copies::kCommit});
  if (has("commit_group")) return;
  const Expr count = has("wait_all") ? word(0) : in(has("wait_group") ? 0 : 2, kU32);
  if (!count->is_constant()) reject();
  if (has("wait_all") || has("wait_group"))
    return out_.emit(Fence{Scope::kThread, false, Fence::Copies::kWait,
                           static_cast<uint8_t>(std::min<Bits>(count->bits(), 255))});
  const auto bytes = static_cast<uint32_t>(count->bits());
  if (bytes != 4 && bytes != 8 && bytes != 16) reject();
  const Expr to = address_at(0, true);
  const Expr from = address_at(1, false);
  const auto aligned = [&](uint32_t i) {
    return MemoryAttributes{1U << std::countr_zero(bytes | 4 * i)};
  };
  const auto whole = [&] {
    out_.hint = CacheHint::kAsync;
    Operands words;
    for (uint32_t i = 0; i < bytes / 4; ++i)
      words.push_back(out_.load(kU32, offset(from, word(i), 4), aligned(i)));
    for (uint32_t i = 0; i < bytes / 4; ++i)
      out_.emit(Store{offset(to, word(i), 4), words[i], aligned(i)});
    out_.hint = CacheHint::kNone;
  };
  if (statement_->operands.size() - (has("L2::cache_hint") ? 1 : 0) == 3) return whole();
  // Zeros follow so many bytes. A predicate says that there are none.
  const Expr last = read_as_held(operand_at(3).words.front());
  const Expr given = out_.hold(last->type.is_bool() ? select(last, word(0), count) : in(3, kU32));
  out_.branch(binary(Op::kEq, given, count), whole, [&] {
    for (uint32_t i = 0; i < bytes / 4; ++i)
      out_.emit(Store{offset(to, word(i), 4), word(0), aligned(i)});
    if (last->type.is_bool()) return;
    out_.for_range(word(0), given, [&](const Expr& at) {
      out_.emit(Store{offset(to, at, 1), out_.load(kU8, offset(from, at, 1), {}), {}});
    });
  });
}

bool PtxTranslator::memory_access() {
  if (is("ld") || is("ldu") || is("st")) {
    load_or_store();
  } else if (is("atom") || is("red")) {
    atomic();
  } else if (is("cp") && has("async")) {
    async_copy();
  } else if (is("cvta")) {
    allow(" to global shared shared::cta ");
    const Expr given = read_as_held(operand_at(1).words.front());
    give(has("to") || has("global") || given->type.is_pointer() ? given
                                                                : shared_pointer_at(in(1, kU64)));
  } else if (is("createpolicy")) {
    give(constant(kU64, 0));  // Only hints take it.
  } else {
    return is("prefetch") || is("prefetchu");
  }
  return true;
}

bool PtxTranslator::synchronisation() {
  if (is("membar") || is("fence")) {
    allow(" cta gl gpu sys sc acq_rel ");
    out_.emit(Fence{scope()});
  } else if (is("bar") && has("warp")) {
    allow(" warp sync ");
    out_.emit(Warp{WarpOp::kSync, 0, {in(0, kU32)}});
  } else if (is("bar") || is("barrier")) {
    allow(" sync aligned cta ");
    if (statement_->operands.size() != 1)
      throw UnknownPtx{"a barrier for some of a group's threads"};
    out_.emit(Barrier{});
  } else {
    // No launch starts before the one that it follows has ended.
    return is("griddepcontrol") || is("nanosleep");
  }
  return true;
}

bool PtxTranslator::warp_operation() {
  const auto exchange = [&](WarpOp op, Operands operands) {
    const VarId id = out_.kernel.add_variable(name_of(op), kU32);
    out_.emit(Warp{op, id, std::move(operands)});
    return out_.kernel.read(id);
  };
  const auto mask_at = [&](size_t index) {
    return has("sync") ? in(index, kU32) : exchange(WarpOp::kActive, {});
  };
  if (is("mma") || is("ldmatrix") || is("movmatrix")) {
    matrix_instruction();
  } else if (is("activemask")) {
    give(exchange(WarpOp::kActive, {}));
  } else if (is("redux")) {
    allow(" sync add min max and or xor ");
    if (statement_->qualifiers.size() != 3) reject();
    const std::string& fold = statement_->qualifiers[1];
    const bool has_sign = type_at(0).held == kI32 && fold.starts_with('m');
    const std::optional<WarpOp> op =
        warp_op_named((has_sign ? "reduce_signed_" : "reduce_") + fold);
    if (!op || !type_at(0).held.is_integer()) reject();
    give(exchange(*op, {in(2, kU32), in(1, kU32)}));
  } else if (is("vote")) {
    allow(" sync ballot any all ");
    const Expr votes = exchange(
        WarpOp::kBallot, {mask_at(2), has("all") ? unary(Op::kNot, in(1, kBool)) : in(1, kBool)});
    give(has("ballot") ? votes : binary(has("all") ? Op::kEq : Op::kNe, votes, word(0)));
  } else if (is("shfl")) {
    allow(" sync up down bfly idx ");
    // The third operand has the bits of the lane that stay, and the last lane that may be read.
    const Expr lane = special_register("%laneid");
    const Expr by = binary(Op::kAnd, in(2, kU32), word(31));
    const Expr stay = out_.hold(binary(Op::kAnd, binary(Op::kShr, in(3, kU32), word(8)), word(31)));
    const auto within = [&](const Expr& low) {
      return binary(Op::kOr, binary(Op::kAnd, lane, stay),
                    binary(Op::kAnd, low, unary(Op::kNot, stay)));
    };
    const Expr last = convert(kI32, within(binary(Op::kAnd, in(3, kU32), word(31))));
    const Expr source = out_.hold(convert(kI32, has("idx") ? within(by)
                                                           : binary(has("up")     ? Op::kSub
                                                                    : has("down") ? Op::kAdd
                                                                                  : Op::kXor,
                                                                    lane, by)));
    const Expr is_valid =
        out_.hold(has("up") ? binary(Op::kLe, last, source) : binary(Op::kLe, source, last));
    give(exchange(
        WarpOp::kShuffle,
        {mask_at(4), in(1, kU32), select(is_valid, convert(kU32, source), lane), word(kWarpSize)}));
    if (operand_at(0).words.size() > 1) write(operand_at(0).words[1], is_valid);
  } else {
    return false;
  }
  return true;
}

void PtxTranslator::matrix_instruction() {
  const std::optional<WarpOpcode> opcode = WarpOpcode::parse(statement_->opcode());
  if (!opcode) reject();
  if (!out_.registers) {
    out_.registers =
        convert(kPointer, array_address(AddressSpace::kPrivate, out_.kernel.arrays.size()));
    out_.kernel.arrays.push_back(
        {"registers", AddressSpace::kPrivate, kU32, WarpOpcode::kMaxWords});
  }
  const bool loads = opcode->kind == WarpOpcode::Kind::kLoad;
  const Type unit = opcode->types[0] == "f64" ? kU64 : kU32;
  const int step = unit.size() / 4;
  const std::array words = opcode->words();
  const auto place = [&](int index) { return offset(out_.registers, word(index), 4); };
  int next = words[0];
  for (size_t i = 0; i < words.size() && words[i] != 0; ++i) {
    if (std::ssize(operand_at(i).words) * step != words[i]) reject();
    for (int at = 0; i != 0 && at < words[i]; ++at) {
      const Expr whole = read(operand_at(i).words[at / step], unit);
      out_.emit(
          Store{place(next++),
                convert(kU32, at % step == 0 ? whole : binary(Op::kShr, whole, constant(unit, 32))),
                {4}});
    }
  }
  out_.emit(WarpInstruction{opcode->text(), out_.registers,
                            loads ? address_at(1, has("shared") || has("shared::cta")) : nullptr});
  for (int at = 0; at < words[0]; at += step) {
    Expr whole = convert(unit, out_.load(kU32, place(at), {4}));
    if (step == 2)
      whole = binary(
          Op::kOr, whole,
          binary(Op::kShl, convert(unit, out_.load(kU32, place(at + 1), {4})), constant(unit, 32)));
    write(operand_at(0).words[at / step], whole);
  }
}

}  // namespace sarek::ir::frontend
