// PTX's instructions that compute with integers and bits.
#include <span>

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

// Extended by the value's own sign.
Expr bit_field(const Expr& value, const Expr& start, const Expr& length, Builder& out) {
  const Type bits = integer_type(value->type.size(), false);
  const Expr mask = out.hold(low_bits(bits, length));
  Expr field = out.hold(binary(Op::kAnd, convert(bits, shifted(Op::kShr, value, start)), mask));
  if (!value->type.is_signed()) return field;
  const Expr is_negative = binary(Op::kLt, binary(Op::kShr, mask, constant(bits, 1)), field);
  return select(is_negative, binary(Op::kOr, field, unary(Op::kNot, mask)), field);
}

// For each of prmt's modes, the picks for the four values of the selector's low bits.
constexpr std::pair<const char*, Bits> kPermutations[] = {
    {"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670},
    {"rc8", 0x3333'2222'1111'0000}, {"ecl", 0x3333'3222'3211'3210},
    {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};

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

// dp4a and dp2a. The IR has the first, where both operands have one sign.
void PtxTranslator::dot_product() {
  allow(is("dp2a") ? " lo hi " : "");
  const Type left = type_at(0).held;
  const Type right = type_at(1).held;
  if (left.size() != 4 || right.size() != 4) reject();
  if (is("dp4a") && left == right) {
    return give(packed({PackedOp::kDot, left.is_signed() ? Packing::kSignedBytes : Packing::kBytes},
                       {in(1, kU32), in(2, kU32), in(3, kU32)}));
  }
  const uint32_t count = is("dp4a") ? 4 : 2;
  const auto part = [&](const Expr& whole, uint32_t index, uint32_t bytes) {
    const Type narrow = integer_type(static_cast<int>(bytes), whole->type.is_signed());
    const Expr shift = constant(whole->type, Bits{8} * bytes * index);
    return convert(kU32, convert(narrow, binary(Op::kShr, whole, shift)));
  };
  Expr sum = in(3, kU32);
  for (uint32_t i = 0; i < count; ++i) {
    sum = binary(Op::kAdd, sum,
                 binary(Op::kMul, part(in(1, left), i, 4 / count),
                        part(in(2, right), has("hi") ? i + 2 : i, 1)));
  }
  give(sum);
}

bool PtxTranslator::integer_arithmetic() {
  static constexpr std::pair<const char*, Op> kPlain[] = {{"neg", Op::kNeg}, {"abs", Op::kAbs},
                                                          {"div", Op::kDiv}, {"rem", Op::kRem},
                                                          {"min", Op::kMin}, {"max", Op::kMax}};
  const Type type = type_at(0).held;
  if (!type.is_integer()) return false;
  const auto wide = [&](size_t index, Type own) { return convert(kI64, in(index, own)); };
  if ((is("min") || is("max")) && has("relu") && type == kI32) {
    allow(" relu ");
    give(binary(Op::kMax, binary(is("min") ? Op::kMin : Op::kMax, in(1, type), in(2, type)),
                constant(type, 0)));
  } else if ((is("add") || is("sub")) && has("sat") && type == kI32) {
    allow(" sat ");
    give(convert(type,
                 clamped(binary(is("add") ? Op::kAdd : Op::kSub, wide(1, type), wide(2, type)),
                         convert(kI64, constant(type, 0x8000'0000)), constant(kI64, INT32_MAX))));
  } else if ((is("mul24") || is("mad24")) && type.size() == 4) {
    allow(" lo hi ");
    const auto factor = [&](size_t index) {
      return convert(kI64, convert(type, bit_field(in(index, type), word(0), word(24), out_)));
    };
    const Expr first = factor(1);
    const Expr product = convert(type, binary(Op::kShr, binary(Op::kMul, first, factor(2)),
                                              constant(kI64, has("hi") ? 16 : 0)));
    give(is("mul24") ? product : binary(Op::kAdd, product, in(3, type)));
  } else if (is("vabsdiff") && statement_->operands.size() == (has("add") ? 4 : 3)) {
    allow(" add ");
    const Expr distance = convert(kU32, unary(Op::kAbs, binary(Op::kSub, wide(1, type_at(1).held),
                                                               wide(2, type_at(2).held))));
    give(has("add") ? binary(Op::kAdd, distance, in(3, kU32)) : distance);
  } else if (const std::optional<Op> plain = find(kPlain, statement_->name)) {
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
  } else if (is("dp4a") || is("dp2a")) {
    dot_product();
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
  const auto count_at = [&](size_t index) {
    return out_.hold(has("wrap") ? binary(Op::kAnd, in(index, kU32), word(31))
                                 : binary(Op::kMin, in(index, kU32), word(32)));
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
    give(bit_field(in(1, type), byte_of(2), length, out_));
  } else if (is("szext")) {
    qualifiers = " wrap clamp ";
    give(bit_field(in(1, type), word(0), count_at(2), out_));
  } else if (is("bmsk")) {
    qualifiers = " wrap clamp ";
    const Expr start = count_at(1);
    give(shifted(Op::kShl, low_bits(kU32, count_at(2)), start));
  } else if (is("cnot")) {
    give(convert(type, binary(Op::kEq, in(1, type), constant(type, 0))));
  } else if (is("bfi")) {
    const Expr start = byte_of(3);
    const Expr mask = out_.hold(shifted(Op::kShl, low_bits(bits, byte_of(4)), start));
    give(binary(Op::kOr, binary(Op::kAnd, in(2, bits), unary(Op::kNot, mask)),
                binary(Op::kAnd, shifted(Op::kShl, in(1, bits), start), mask)));
  } else if (is("lop3") && in(4, kU32)->is_constant()) {
    give(by_table(in(4, kU32)->bits(), std::array{in(1, kU32), in(2, kU32), in(3, kU32)}));
  } else if (const auto table = find(kPermutations, statement_->qualifiers.back());
             table && is("prmt")) {
    qualifiers = " f4e b4e rc8 ecl ecr rc16 ";
    const Expr row = binary(Op::kMul, binary(Op::kAnd, in(3, kU32), word(3)), word(16));
    const Expr picks = convert(kU32, binary(Op::kShr, constant(kU64, *table), convert(kU64, row)));
    give(packed({PackedOp::kPermute, Packing::kBytes}, {in(1, kU32), in(2, kU32), picks}));
  } else if (is("prmt")) {
    give(permuted(in(1, kU32), in(2, kU32), in(3, kU32), out_));
  } else if (is("shf")) {
    qualifiers = " l r wrap clamp ";
    const Expr count = count_at(3);
    const Expr rest = binary(Op::kSub, word(32), count);
    give(binary(Op::kOr, shifted(Op::kShr, in(1, kU32), has("l") ? rest : count),
                shifted(Op::kShl, in(2, kU32), has("l") ? count : rest)));
  } else {
    return false;
  }
  allow(qualifiers);
  return true;
}

}  // namespace sarek::ir::frontend
