// PTX's instructions that compute with registers.
#include "absl/strings/match.h"
#include "ir/frontend/ptx_translator.h"

namespace sarek::ir::frontend {
namespace {

// PTX does not take a count modulo the width.
Expr shifted(Op op, const Expr& value, const Expr& count) {
  const Type type = value->type;
  const Expr last = word(type.bits() - 1);
  if (op == Op::kShr && type.is_signed())
    return binary(op, value, convert(type, binary(Op::kMin, count, last)));
  return select(binary(Op::kLe, count, last), binary(op, value, convert(type, count)),
                constant(type, 0));
}

Expr low_bits(Type type, const Expr& count) {
  return unary(Op::kNot, shifted(Op::kShl, constant(type, ~Bits{0}), count));
}

// Bit 4 a + 2 b + c of the table is the result for those three.
Expr by_table(uint32_t table, std::span<const Expr> inputs) {
  const uint32_t half = 1U << inputs.size() >> 1;
  if (inputs.empty()) return word((table & 1) != 0 ? ~0U : 0);
  const uint32_t ones = (1U << half) - 1;
  const uint32_t without = table & ones;
  const uint32_t with = table >> half & ones;
  const auto rest = [&](uint32_t part) { return by_table(part, inputs.subspan(1)); };
  const Expr& x = inputs.front();
  if (with == without) return rest(with);
  if ((with & without) == without && with == ones) return binary(Op::kOr, x, rest(without));
  return binary(Op::kXor, rest(without), binary(Op::kAnd, x, rest(with ^ without)));
}

// The top bit of a nibble asks for the sign of its byte.
Expr permuted(const Expr& a, const Expr& b, const Expr& picks, Builder& out) {
  Expr bytes = out.hold(packed({PackedOp::kPermute, Packing::kBytes}, {a, b, picks}));
  if (picks->is_constant() && (picks->bits() & 0x8888) == 0) return bytes;
  const Expr signs = binary(
      Op::kMul, binary(Op::kAnd, binary(Op::kShr, bytes, word(7)), word(0x01010101)), word(0xff));
  const Expr asked = out.hold(packed(
      {PackedOp::kPermute, Packing::kBytes},
      {word(0xff00), word(0), binary(Op::kAnd, binary(Op::kShr, picks, word(3)), word(0x1111))}));
  return binary(Op::kOr, binary(Op::kAnd, bytes, unary(Op::kNot, asked)),
                binary(Op::kAnd, signs, asked));
}

Expr compared(absl::string_view test, const Expr& a, const Expr& b) {
  const auto less = [](const Expr& x, const Expr& y) { return binary(Op::kLt, x, y); };
  const auto at_most = [](const Expr& x, const Expr& y) { return binary(Op::kLe, x, y); };
  const auto no = [](const Expr& x) { return unary(Op::kNot, x); };
  const Expr differ =
      a->type.is_float() ? binary(Op::kOr, less(a, b), less(b, a)) : binary(Op::kNe, a, b);
  const Expr are_numbers = binary(Op::kAnd, binary(Op::kEq, a, a), binary(Op::kEq, b, b));
  const std::pair<const char*, Expr> tests[] = {{"eq", binary(Op::kEq, a, b)},
                                                {"ne", differ},
                                                {"lt", less(a, b)},
                                                {"le", at_most(a, b)},
                                                {"gt", less(b, a)},
                                                {"ge", at_most(b, a)},
                                                {"lo", less(a, b)},
                                                {"ls", at_most(a, b)},
                                                {"hi", less(b, a)},
                                                {"hs", at_most(b, a)},
                                                {"equ", no(differ)},
                                                {"neu", binary(Op::kNe, a, b)},
                                                {"ltu", no(at_most(b, a))},
                                                {"leu", no(less(b, a))},
                                                {"gtu", no(at_most(a, b))},
                                                {"geu", no(less(a, b))},
                                                {"num", are_numbers},
                                                {"nan", no(are_numbers)}};
  return find(tests, test).value_or(nullptr);
}

}  // namespace

// add.cc, addc and their relatives. The flag lasts from one asm statement to the next.
void PtxTranslator::with_carry(Op op, const Expr& a, const Expr& b) {
  const Type type = integer_type(a->type.size(), false);
  const Expr flag = out_.once(out_.carry, "carry", kBool);
  const Expr first = out_.hold(convert(type, a));
  const Expr plain = out_.hold(binary(op, first, convert(type, b)));
  const Expr whole =
      statement_->name.ends_with('c') ? out_.hold(binary(op, plain, convert(type, flag))) : plain;
  const auto wraps = [&](const Expr& before, const Expr& after) {
    return op == Op::kAdd ? binary(Op::kLt, after, before) : binary(Op::kLt, before, after);
  };
  if (has("cc")) out_.assign(flag, binary(Op::kOr, wraps(first, plain), wraps(plain, whole)));
  give(whole);
}

bool PtxTranslator::integer_arithmetic() {
  static constexpr std::pair<const char*, Op> kPlain[] = {{"neg", Op::kNeg}, {"abs", Op::kAbs},
                                                          {"div", Op::kDiv}, {"rem", Op::kRem},
                                                          {"min", Op::kMin}, {"max", Op::kMax}};
  const Type type = type_at(0).held;
  if (!type.is_integer()) return false;
  if (const std::optional<Op> plain = find(kPlain, statement_->name)) {
    allow("");
    give(arity_of(*plain) == 1 ? unary(*plain, in(1, type))
                               : binary(*plain, in(1, type), in(2, type)));
  } else if (is("add") || is("sub") || is("addc") || is("subc")) {
    allow(" cc ");
    const Op op = statement_->name.starts_with("add") ? Op::kAdd : Op::kSub;
    if (has("cc") || statement_->name.ends_with('c'))
      return with_carry(op, in(1, type), in(2, type)), true;
    const Expr base = read_as_held(operand_at(1).words.front());
    give(base->type.is_pointer() && op == Op::kAdd ? offset(base, in(2, kI64), 1)
                                                   : binary(op, in(1, type), in(2, type)));
  } else if (is("mul") || is("mad") || is("madc")) {
    allow(type.size() < 8 ? " lo hi wide cc " : " lo hi cc ");
    const Type result = has("wide") ? integer_type(2 * type.size(), type.is_signed()) : type;
    const Expr product = binary(has("hi") ? Op::kMulHigh : Op::kMul, convert(result, in(1, type)),
                                convert(result, in(2, type)));
    if (has("cc") || is("madc")) return with_carry(Op::kAdd, product, in(3, result)), true;
    give(is("mul") ? product : binary(Op::kAdd, product, in(3, result)));
  } else if (is("sad")) {
    allow("");
    give(binary(Op::kAdd, in(3, type),
                binary(Op::kSub, binary(Op::kMax, in(1, type), in(2, type)),
                       binary(Op::kMin, in(1, type), in(2, type)))));
  } else if (is("dp4a") && type_at(1).held == type) {
    allow("");
    give(packed({PackedOp::kDot, type.is_signed() ? Packing::kSignedBytes : Packing::kBytes},
                {in(1, kU32), in(2, kU32), in(3, kU32)}));
  } else if (statement_->opcode() == "vabsdiff4.u32.u32.u32.add") {
    give(binary(Op::kAdd, in(3, kU32),
                packed({PackedOp::kSumAbsDiff, Packing::kBytes}, {in(1, kU32), in(2, kU32)})));
  } else {
    return false;
  }
  return true;
}

bool PtxTranslator::bit_operation() {
  static constexpr std::pair<const char*, Op> kBitwise[] = {
      {"and", Op::kAnd}, {"or", Op::kOr}, {"xor", Op::kXor}};
  const Type type = type_at(0).held;
  const Type bits = type.is_bool() ? type : integer_type(type.size(), false);
  const auto byte_of = [&](size_t index) {
    return out_.hold(binary(Op::kAnd, in(index, kU32), word(0xff)));
  };
  const char* qualifiers = "";
  const std::optional<Op> op = find(kBitwise, statement_->name);
  if (type.is_bool() && !op && !is("not")) return false;
  if (op) {
    give(binary(*op, in(1, type), in(2, type)));
  } else if (is("not")) {
    give(unary(Op::kNot, in(1, type)));
  } else if (is("shl") || is("shr")) {
    give(shifted(is("shl") ? Op::kShl : Op::kShr, in(1, type), in(2, kU32)));
  } else if (is("popc") || is("clz")) {
    give(convert(kU32, unary(is("popc") ? Op::kPopCount : Op::kLeadingZeros, in(1, type))));
  } else if (is("brev") && type.size() >= 4) {
    give(library_(type.size() == 4 ? "brev" : "brevll", {in(1, bits)}).value());
  } else if (is("bfind")) {
    qualifiers = " shiftamt ";
    const Expr given = in(1, type);
    const Expr value =
        out_.hold(select(binary(Op::kLt, given, constant(type, 0)), unary(Op::kNot, given), given));
    const Expr zeros = convert(kU32, unary(Op::kLeadingZeros, value));
    give(select(binary(Op::kEq, value, constant(type, 0)), word(~0U),
                has("shiftamt") ? zeros : binary(Op::kSub, word(type.bits() - 1), zeros)));
  } else if (is("bfe")) {
    const Expr length = byte_of(3);
    const Expr mask = out_.hold(low_bits(bits, length));
    const Expr field = out_.hold(
        binary(Op::kAnd, convert(bits, shifted(Op::kShr, in(1, type), byte_of(2))), mask));
    const Expr is_negative = binary(Op::kLt, binary(Op::kShr, mask, constant(bits, 1)), field);
    give(type.is_signed()
             ? select(is_negative, binary(Op::kOr, field, unary(Op::kNot, mask)), field)
             : field);
  } else if (is("bfi")) {
    const Expr start = byte_of(3);
    const Expr mask = out_.hold(shifted(Op::kShl, low_bits(bits, byte_of(4)), start));
    give(binary(Op::kOr, binary(Op::kAnd, in(2, bits), unary(Op::kNot, mask)),
                binary(Op::kAnd, shifted(Op::kShl, in(1, bits), start), mask)));
  } else if (is("lop3") && in(4, kU32)->is_constant()) {
    give(by_table(in(4, kU32)->bits(), std::array{in(1, kU32), in(2, kU32), in(3, kU32)}));
  } else if (is("prmt")) {
    give(permuted(in(1, kU32), in(2, kU32), in(3, kU32), out_));
  } else if (is("shf")) {
    qualifiers = " l r wrap clamp ";
    const Expr count = out_.hold(has("wrap") ? binary(Op::kAnd, in(3, kU32), word(31))
                                             : binary(Op::kMin, in(3, kU32), word(32)));
    const Expr rest = binary(Op::kSub, word(32), count);
    give(binary(Op::kOr, shifted(Op::kShr, in(1, kU32), has("l") ? rest : count),
                shifted(Op::kShl, in(2, kU32), has("l") ? count : rest)));
  } else {
    return false;
  }
  allow(qualifiers);
  return true;
}

// For .ftz, which concerns only f32.
Expr PtxTranslator::flushed(const Expr& value) {
  if (!has("ftz") || value->type != kF32) return value;
  const Expr x = out_.hold(value);
  return select(binary(Op::kLt, unary(Op::kAbs, x), float_constant(kF32, 0x1p-126)),
                binary(Op::kCopySign, float_constant(kF32, 0), x), x);
}

Expr PtxTranslator::saturated(const Expr& value) {
  return has("sat") ? clamped(value, float_constant(value->type, 0), float_constant(value->type, 1))
                    : value;
}

bool PtxTranslator::float_arithmetic() {
  static constexpr std::pair<const char*, Math> kFunctions[] = {
      {"ex2", Math::kExp2}, {"lg2", Math::kLog2},  {"sin", Math::kSin},
      {"cos", Math::kCos},  {"tanh", Math::kTanh}, {"rsqrt", Math::kRsqrt}};
  static constexpr std::pair<const char*, Op> kOperations[] = {
      {"add", Op::kAdd},          {"sub", Op::kSub}, {"mul", Op::kMul}, {"fma", Op::kFma},
      {"mad", Op::kFma},          {"div", Op::kDiv}, {"rcp", Op::kDiv}, {"sqrt", Op::kSqrt},
      {"neg", Op::kNeg},          {"abs", Op::kAbs}, {"min", Op::kMin}, {"max", Op::kMax},
      {"copysign", Op::kCopySign}};
  const Type type = type_at(0).held;
  const Accuracy fast = type != kF32 ? Accuracy::kAccurate
                        : has("ftz") ? Accuracy::kFlushing
                                     : Accuracy::kApproximate;
  if (const std::optional<Math> function = find(kFunctions, statement_->name)) {
    allow(" approx ftz ");
    return give(math(*function, {in(1, type)}, fast)), true;
  }
  const std::optional<Op> op = find(kOperations, statement_->name);
  if (!op) return false;
  allow(*op == Op::kDiv || *op == Op::kSqrt ? " rn rz rm rp ftz approx full "
                                            : " rn rz rm rp ftz sat ");
  const bool is_approximate = has("approx") || has("full");
  Operands operands;
  if (is("rcp")) operands.push_back(float_constant(type, 1));
  for (size_t i = 1; i < statement_->operands.size(); ++i)
    operands.push_back(has("approx") ? in(i, type) : flushed(in(i, type)));
  if (std::ssize(operands) != arity_of(*op)) reject();
  if (*op == Op::kCopySign) std::swap(operands[0], operands[1]);
  if (is_approximate) {
    const bool has_whole_range = type == kF32 && (has("full") || (!is("div") && !has("ftz")));
    const Expr result = operation(*op, operands, has_whole_range ? Accuracy::kRelaxed : fast);
    give(has("full") ? flushed(result) : result);
  } else if (has("rz") || has("rm") || has("rp")) {
    operands.push_back(constant(kI32, has("rp") ? 1 : has("rm") ? -1 : 0));
    const std::optional<Expr> result = library_(std::string("directed_") + name_of(*op), operands);
    if (!result) reject();
    give(saturated(flushed(*result)));
  } else {
    give(saturated(flushed(operation(*op, operands))));
  }
  return true;
}

bool PtxTranslator::narrow_arithmetic() {
  const auto [held, packing, is_pair] = type_at(0);
  if (*packing != Packing::kHalves && *packing != Packing::kBfloats) return false;
  const bool is_half = *packing == Packing::kHalves;
  const auto each = [&, type = held](uint32_t bits) {
    return constant(type, Bits{bits} * 0x10001);
  };
  const auto apply = [&, kind = *packing](PackedOp op, Operands operands) {
    return packed({op, kind}, std::move(operands));
  };
  const auto flush = [&](const Expr& given) {
    if (!has("ftz")) return given;
    const Expr x = out_.hold(given);
    const Expr is_tiny =
        apply(PackedOp::kLt, {binary(Op::kAnd, x, each(0x7fff)), each(is_half ? 0x400 : 0x80)});
    return binary(Op::kAnd, x, unary(Op::kNot, binary(Op::kAnd, is_tiny, each(0x7fff))));
  };
  Operands operands;
  for (size_t i = 1; i < statement_->operands.size(); ++i) operands.push_back(flush(in(i, held)));
  if (operands.empty()) reject();
  if (is("neg") || is("abs")) {
    allow(" ftz ");
    return give(is("neg") ? binary(Op::kXor, operands[0], each(0x8000))
                          : binary(Op::kAnd, operands[0], each(0x7fff))),
           true;
  }
  if (is("ex2") || is("tanh")) {
    allow(" approx ftz ");
    Operands results;
    for (const uint32_t shift : {0, is_pair ? 16 : 0}) {
      const Expr bits = binary(Op::kShr, convert(kU32, operands[0]), word(shift));
      const Expr x = is_half ? convert(kF32, bitcast(kF16, convert(kU16, bits)))
                             : bitcast(kF32, binary(Op::kShl, bits, word(16)));
      results.push_back(math(is("ex2") ? Math::kExp2 : Math::kTanh, {x}, Accuracy::kApproximate));
    }
    return give(flush(convert(held, apply(PackedOp::kNarrow, results)))), true;
  }
  const std::optional<PackedOp> op = packed_op_named(statement_->name);
  if (!op || *op > PackedOp::kMax || Packed{*op, *packing}.arity() != std::ssize(operands))
    return false;
  allow(" rn ftz sat ");
  Expr result = flush(apply(*op, operands));
  if (has("sat"))
    result = apply(PackedOp::kMin,
                   {apply(PackedOp::kMax, {result, each(0)}), each(is_half ? 0x3c00 : 0x3f80)});
  return give(result), true;
}

bool PtxTranslator::comparison() {
  if (is("selp")) {
    allow("");
    const Type type = type_at(0).held;
    return give(select(in(3, kBool), in(1, type), in(2, type))), true;
  }
  if (!is("setp") && !is("set")) return false;
  allow(" eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz ");
  const PtxType type = type_at(is("set") ? 1 : 0);
  if (type.packing || type_at(0).packing) reject();
  const Expr test = compared(statement_->qualifiers.front(), out_.hold(flushed(in(1, type.held))),
                             out_.hold(flushed(in(2, type.held))));
  if (!test) reject();
  Operands results = {test, unary(Op::kNot, test)};
  for (Expr& result : results) {
    if (has("and") || has("or") || has("xor"))
      result = binary(has("and") ? Op::kAnd : has("or") ? Op::kOr : Op::kXor, result, in(3, kBool));
    result = out_.hold(result);
  }
  if (is("set")) {
    const Type to = type_at(0).held;
    return give(to.is_float() ? convert(to, results[0]) : unary(Op::kNeg, convert(to, results[0]))),
           true;
  }
  for (size_t i = 0; i < std::min<size_t>(2, operand_at(0).words.size()); ++i)
    write(operand_at(0).words[i], results[i]);
  return true;
}

}  // namespace sarek::ir::frontend
