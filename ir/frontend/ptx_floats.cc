// PTX's instructions that compute with floats, compare and select.
#include "ir/frontend/ptx_translator.h"

namespace sarek::ir::frontend {
namespace {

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
  allow(*op == Op::kDiv || *op == Op::kSqrt  ? " rn rz rm rp ftz approx full "
        : *op == Op::kMin || *op == Op::kMax ? " ftz NaN "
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
  } else if (has("NaN")) {
    give(select(
        compared("nan", operands[0], operands[1]),
        bitcast(type, constant(integer_type(type.size(), false), ~Bits{0} >> (65 - type.bits()))),
        operation(*op, operands)));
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
  allow(" rn ftz sat relu ");
  Expr result = out_.hold(flush(apply(*op, operands)));
  if (has("relu"))
    result = binary(Op::kAnd, result, unary(Op::kNot, apply(PackedOp::kLt, {result, each(0)})));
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
  if (is("slct")) {
    allow(" ftz ");
    const Type type = type_at(0).held;
    const Expr sign = flushed(in(3, type_at(1).held));
    return give(select(binary(Op::kLe, constant(sign->type, 0), sign), in(1, type), in(2, type))),
           true;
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
