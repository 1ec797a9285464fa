#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ir/frontend/builtins.h"

namespace sarek::ir::frontend {
namespace {

using Lowered = std::optional<Expr>;

Expr is_zero_or_infinite(const Expr& x) {
  return binary(Op::kOr, binary(Op::kEq, x, float_constant(x->type, 0)), is_infinite(x));
}

// The functions with a second result, which goes through a pointer.
Lowered lower_pair_function(const BuiltinCall& call, Builder& builder) {
  const Type type = call.arguments[0]->type;
  if (!type.is_float()) return std::nullopt;
  const Expr x = type == kF16 ? convert(kF32, call.arguments[0]) : call.arguments[0];
  const auto give = [&](Expr first, Expr second) {
    const auto alignment = static_cast<uint32_t>(type.size());
    builder.emit(Store{call.arguments[1], convert(type, std::move(second)), {alignment}});
    return first;
  };
  const Expr zero = float_constant(x->type, 0);
  if (call.name == "sincos" || call.name == "sincosf") {
    const Accuracy accuracy = x->type == kF32 ? call.fast_math.functions : Accuracy::kAccurate;
    const Expr sine = math(Math::kSin, {x}, accuracy);
    const Expr cosine = math(Math::kCos, {x}, accuracy);
    if (call.arguments.size() == 2) return give(sine, cosine);
    give(nullptr, sine);  // CUDA's has a pointer for each.
    builder.emit(Store{call.arguments[2], cosine, {static_cast<uint32_t>(type.size())}});
    return Expr{};
  }
  if (call.name == "modf" || call.name == "modff") {
    const Expr whole = unary(Op::kTrunc, x);
    const Expr fraction = select(binary(Op::kEq, x, whole), zero, binary(Op::kSub, x, whole));
    return give(binary(Op::kCopySign, fraction, x), whole);
  }
  if (call.name != "fract") return std::nullopt;
  const Expr below_one = convert(x->type, constant(type, from_double(type, 1) - 1));
  const Expr fraction = builder.hold(binary(Op::kSub, x, unary(Op::kFloor, x)));
  return give(select(is_zero_or_infinite(x), binary(Op::kCopySign, zero, x),
                     select(binary(Op::kLt, below_one, fraction), below_one, fraction)),
              unary(Op::kFloor, x));
}

// OpenCL's convert_TYPE[_sat][_ROUNDING]. Conversions from floats always saturate in the IR.
Lowered lower_conversion(const BuiltinCall& call, Builder& builder) {
  static constexpr std::pair<const char*, Op> kRoundings[] = {
      {"_rte", Op::kRint}, {"_rtp", Op::kCeil}, {"_rtn", Op::kFloor}};
  if (!absl::StartsWith(call.name, "convert_")) return std::nullopt;
  const Expr& value = call.arguments[0];
  const Type from = value->type;
  const auto rounding = find(kRoundings, call.name.substr(call.name.size() - 4));
  if (call.result.is_float()) return rounded(call.result, value, call.name, builder);
  if (from.is_float()) return rounding ? arithmetic(*rounding, {value}) : value;
  if (!absl::StrContains(call.name, "_sat")) return value;
  const auto bound = [&](Wide limit) {
    return constant(from, static_cast<Bits>(std::clamp(limit, from.min(), from.max())));
  };
  return clamped(value, bound(call.result.min()), bound(call.result.max()));
}

// CUDA's conversions and arithmetic that end in a rounding, as __int2float_rz and __dadd_ru do.
Lowered lower_with_rounding(const BuiltinCall& call, Builder& builder, Library library) {
  struct Rounding {
    const char* conversion;
    int direction;
  };
  static constexpr std::pair<const char*, Rounding> kRoundings[] = {{"rn", {"convert_rte", 0}},
                                                                    {"rz", {"convert_rtz", 0}},
                                                                    {"ru", {"convert_rtp", 1}},
                                                                    {"rd", {"convert_rtn", -1}}};
  const size_t last = call.name.rfind('_');
  const auto rounding = find(kRoundings, call.name.substr(last + 1));
  if (!rounding || !absl::StartsWith(call.name, "__")) return std::nullopt;
  if (absl::StrContains(call.name, '2'))
    return lower_conversion({rounding->conversion, call.arguments, call.result}, builder);
  Operands arguments = call.arguments;
  arguments.push_back(constant(kI32, rounding->direction));
  const bool is_fma = absl::StartsWith(call.name, "__fma");
  return library(absl::StrCat("directed_", is_fma ? "fma" : call.name.substr(3, last - 3)),
                 arguments);
}

// The divisions and square roots that may be approximate.
Lowered lower_fast_operation(const BuiltinCall& call) {
  const Operands& arguments = call.arguments;
  if (arguments[0]->type != kF32) return std::nullopt;
  if (call.name == "sqrt" || call.name == "sqrtf")
    return operation(Op::kSqrt, arguments, call.fast_math.roots);
  if (call.name == "fdividef") return operation(Op::kDiv, arguments, call.fast_math.division);
  if (call.name == "__fdividef") return operation(Op::kDiv, arguments, call.fast_math.intrinsics);
  if (call.name == "relaxed_div") return operation(Op::kDiv, arguments, Accuracy::kRelaxed);
  if (call.name == "relaxed_sqrt") return operation(Op::kSqrt, arguments, Accuracy::kRelaxed);
  if (call.name == "native_sqrt") return operation(Op::kSqrt, arguments, Accuracy::kFlushing);
  if (call.name == "native_divide") return operation(Op::kDiv, arguments, Accuracy::kFlushing);
  if (call.name != "native_recip") return std::nullopt;
  return operation(Op::kDiv, {float_constant(kF32, 1), arguments[0]}, Accuracy::kFlushing);
}

Lowered lower_operation(absl::string_view name, const Operands& arguments) {
  static constexpr std::pair<const char*, Op> kOperations[] = {
      {"abs", Op::kAbs},           {"fabs", Op::kAbs},
      {"min", Op::kMin},           {"fmin", Op::kMin},
      {"max", Op::kMax},           {"fmax", Op::kMax},
      {"fma", Op::kFma},           {"sqrt", Op::kSqrt},
      {"floor", Op::kFloor},       {"ceil", Op::kCeil},
      {"trunc", Op::kTrunc},       {"round", Op::kRound},
      {"rint", Op::kRint},         {"nearbyint", Op::kRint},
      {"copysign", Op::kCopySign}, {"divide", Op::kDiv},
      {"mul24", Op::kMul},         {"popcount", Op::kPopCount},
      {"popc", Op::kPopCount},     {"popcll", Op::kPopCount},
      {"clz", Op::kLeadingZeros},  {"clzll", Op::kLeadingZeros},
      {"mul_hi", Op::kMulHigh},    {"mulhi", Op::kMulHigh},
      {"umulhi", Op::kMulHigh},    {"mul64hi", Op::kMulHigh},
      {"umul64hi", Op::kMulHigh},  {"isequal", Op::kEq},
      {"isnotequal", Op::kNe},     {"isless", Op::kLt},
      {"islessequal", Op::kLe},
  };
  const auto op = find(kOperations, name);
  return op ? Lowered(operation(*op, arguments)) : std::nullopt;
}

bool is_constant_within(const Expr& n, int limit) {
  return n->is_constant() && std::abs(static_cast<int64_t>(n->bits())) <= limit;
}

// x * 2^exponent, with one rounding. Three factors reach every result that is not 0 or infinite.
Expr scale_by_power_of_two(const Expr& x, const Expr& exponent, Builder& builder) {
  const int bias = x->type == kF32 ? 127 : 1023;
  const Type bits = integer_type(x->type.size(), false);
  const auto limited = [&](const Expr& value) {
    return builder.hold(clamped(value, constant(kI32, 1 - bias), constant(kI32, bias)));
  };
  const auto scaled = [&](const Expr& value, const Expr& by) {
    const Expr biased = convert(bits, binary(Op::kAdd, by, constant(kI32, bias)));
    const Expr power = binary(Op::kShl, biased, constant(bits, x->type == kF32 ? 23 : 52));
    return binary(Op::kMul, value, bitcast(x->type, power));
  };
  if (is_constant_within(exponent, bias - 1)) return scaled(x, exponent);
  // The largest step comes last, so that only it can round to a subnormal.
  const Expr last = limited(exponent);
  const Expr rest = builder.hold(binary(Op::kSub, exponent, last));
  const Expr middle = limited(rest);
  return scaled(scaled(scaled(x, limited(binary(Op::kSub, rest, middle))), middle), last);
}

Expr integer_power(const Expr& x, const Expr& n, Builder& builder) {
  if (x->type == kF64 || is_constant_within(n, 1 << 24))
    return math(Math::kPow, {x, convert(x->type, n)});
  // A float drops the last bits of a large n. Those give the sign, and else matter only so near to
  // 1 that their power is linear.
  const auto number = [](double value) { return float_constant(kF32, value); };
  const Expr exponent = builder.hold(convert(kF32, n));
  const Expr dropped = convert(kF32, binary(Op::kSub, n, convert(kI32, exponent)));
  const Expr base = unary(Op::kAbs, x);
  const Expr excess = clamped(binary(Op::kSub, base, number(1)), number(-0x1p-16), number(0x1p-16));
  const Expr size = binary(Op::kMul, math(Math::kPow, {base, exponent}),
                           binary(Op::kAdd, number(1), binary(Op::kMul, dropped, excess)));
  const Expr is_odd = convert(kBool, binary(Op::kAnd, n, constant(kI32, 1)));
  return binary(Op::kCopySign, size, select(is_odd, x, number(1)));
}

// OpenCL's powr has the special values of exp(y * log(x)), where pow has others.
Expr real_power(const Expr& x, const Expr& y) {
  const auto number = [&](double value) { return float_constant(x->type, value); };
  const Expr is_indeterminate =
      binary(Op::kOr, binary(Op::kAnd, is_zero_or_infinite(x), binary(Op::kEq, y, number(0))),
             binary(Op::kAnd, binary(Op::kEq, x, number(1)), is_infinite(y)));
  const Expr is_in_domain = binary(Op::kAnd, binary(Op::kLe, number(0), x), binary(Op::kEq, y, y));
  return select(binary(Op::kAnd, is_in_domain, unary(Op::kNot, is_indeterminate)),
                math(Math::kPow, {unary(Op::kAbs, x), y}), number(NAN));
}

// Most libraries give the zeros of sinpi and cospi other signs than C and OpenCL prescribe.
Expr circular_function(bool is_sine, const Expr& x, Builder& builder) {
  const Expr zero = float_constant(x->type, 0);
  const Expr value = builder.hold(math(is_sine ? Math::kSinPi : Math::kCosPi, {x}));
  return select(binary(Op::kEq, value, zero),
                is_sine ? binary(Op::kCopySign, zero, x) : unary(Op::kAbs, value), value);
}

Lowered lower_float_function(absl::string_view name, const Operands& arguments, Builder& builder) {
  const Expr& x = arguments[0];
  const Expr& y = arguments.back();
  const auto number = [&](double value) { return float_constant(x->type, value); };
  const Expr magnitude = unary(Op::kAbs, x);
  if (name == "isnan") return binary(Op::kNe, x, x);
  if (name == "isinf") return is_infinite(x);
  if (name == "isfinite" || name == "finite") return binary(Op::kLt, magnitude, number(HUGE_VAL));
  if (name == "isgreater") return binary(Op::kLt, y, x);
  if (name == "isgreaterequal") return binary(Op::kLe, y, x);
  if (name == "signbit") {
    const Type bits = integer_type(x->type.size(), true);
    return binary(Op::kLt, bitcast(bits, x), constant(bits, 0));
  }
  if (name == "recip") return binary(Op::kDiv, number(1), x);
  if (name == "degrees") return binary(Op::kMul, x, number(180 / std::numbers::pi));
  if (name == "radians") return binary(Op::kMul, x, number(std::numbers::pi / 180));
  if (name == "fdim") return select(binary(Op::kLe, x, y), number(0), binary(Op::kSub, x, y));
  if (name == "step") return select(binary(Op::kLt, y, x), number(0), number(1));
  if (name == "mad") return builder.multiply_add(x, arguments[1], y);
  if (name == "mix") return builder.multiply_add(binary(Op::kSub, arguments[1], x), y, x);
  if (name == "smoothstep") {
    const Expr ramp = binary(Op::kDiv, binary(Op::kSub, y, x), binary(Op::kSub, arguments[1], x));
    const Expr t = builder.hold(clamped(ramp, number(0), number(1)));
    return binary(Op::kMul, binary(Op::kMul, t, t), builder.multiply_add(number(-2), t, number(3)));
  }
  if (name == "ldexp" || name == "scalbn") return scale_by_power_of_two(x, y, builder);
  if (name == "sinpi" || name == "cospi") return circular_function(name == "sinpi", x, builder);
  if (name == "pown") return integer_power(x, y, builder);
  if (name == "powr") return real_power(x, y);
  if (name == "sign") {
    return select(binary(Op::kLt, number(0), magnitude), binary(Op::kCopySign, number(1), x),
                  select(binary(Op::kEq, x, x), x, number(0)));
  }
  return std::nullopt;
}

Lowered lower_any_function(absl::string_view name, const Operands& arguments) {
  const Expr& x = arguments[0];
  const Expr& z = arguments.back();
  if (name == "clamp") return clamped(x, arguments[1], z);
  if (name == "select") return select(convert(kBool, z), arguments[1], x);
  if (name == "mad24") return binary(Op::kAdd, binary(Op::kMul, x, arguments[1]), z);
  if (name == "mad_hi") return binary(Op::kAdd, binary(Op::kMulHigh, x, arguments[1]), z);
  if (name == "bitselect") {
    const Type bits = integer_type(x->type.size(), false);
    const Expr differences = binary(Op::kXor, bitcast(bits, x), bitcast(bits, arguments[1]));
    return bitcast(x->type, binary(Op::kXor, bitcast(bits, x),
                                   binary(Op::kAnd, differences, bitcast(bits, z))));
  }
  if (name == "abs_diff") return binary(Op::kSub, binary(Op::kMax, x, z), binary(Op::kMin, x, z));
  if (name == "rotate") {
    const Type bits = integer_type(x->type.size(), false);
    return binary(Op::kOr, binary(Op::kShl, convert(bits, x), convert(bits, z)),
                  binary(Op::kShr, convert(bits, x), unary(Op::kNeg, convert(bits, z))));
  }
  return std::nullopt;
}

}  // namespace

// The nearest value is taken one step back or on, if it lies on the wrong side.
Expr rounded(Type to, const Expr& value, absl::string_view suffix, Builder& builder) {
  const bool upwards = absl::EndsWith(suffix, "_rtp");
  const bool inwards = absl::EndsWith(suffix, "_rtz");
  if (!upwards && !inwards && !absl::EndsWith(suffix, "_rtn")) return convert(to, value);
  const Type from = value->type;
  const Expr nearest = builder.hold(convert(to, value));
  const Expr back = builder.hold(convert(from, nearest));
  Expr is_above = arithmetic(Op::kLt, {value, back});
  Expr is_below = arithmetic(Op::kLt, {back, value});
  if (from.is_integer()) {
    // Converting back saturates, which would hide the difference.
    const Expr wide = to == kF16 ? convert(kF32, nearest) : nearest;
    const auto limit = [&](Wide end) {
      return float_constant(wide->type, static_cast<double>(end));
    };
    is_above = binary(Op::kOr, is_above, binary(Op::kLe, limit(from.max() + 1), wide));
    is_below = binary(Op::kOr, is_below, binary(Op::kLt, wide, limit(from.min())));
  }
  const Type bits = integer_type(to.size(), true);
  const Expr encoding = builder.hold(bitcast(bits, nearest));
  const Expr is_negative = binary(Op::kLt, encoding, constant(bits, 0));
  const Expr is_wrong = inwards   ? select(is_negative, is_below, is_above)
                        : upwards ? is_below
                                  : is_above;
  const Expr grows = inwards   ? boolean(false)
                     : upwards ? unary(Op::kNot, is_negative)
                               : is_negative;
  const Expr step = select(grows, constant(bits, 1), constant(bits, -1));
  return bitcast(to, select(is_wrong, binary(Op::kAdd, encoding, step), encoding));
}

std::optional<Expr> lower_numeric_builtin(const BuiltinCall& call, Builder& builder,
                                          Library library) {
  if (call.arguments.empty()) return library(std::string(call.name), {});
  if (Lowered result = lower_pair_function(call, builder)) return result;
  if (Lowered result = lower_conversion(call, builder)) return result;
  if (Lowered result = lower_with_rounding(call, builder, library)) return result;
  if (Lowered result = lower_packed_builtin(call, builder)) return result;
  if (call.name == "fma" && call.result == kF16)
    return half_operation(PackedOp::kFma, call.arguments);
  if (Lowered result = lower_fast_operation(call)) return result;
  Operands arguments = call.arguments;
  const bool is_bitwise = call.name == "bitselect" || call.name == "select" ||
                          call.name == "nextafter" || call.name == "isnormal";
  for (Expr& argument : arguments) {
    if (argument->type == kF16 && !is_bitwise) argument = convert(kF32, argument);
  }
  absl::string_view name = call.name;
  if (name == "native_powr") name = "native_pow";
  // These may be inexact, but not at special values, as the fast variants may.
  absl::ConsumePrefix(&name, "half_");
  const bool is_fast = absl::ConsumePrefix(&name, "native_") || absl::ConsumePrefix(&name, "__");
  const auto lower = [&](absl::string_view stem) -> Lowered {
    if (std::ranges::any_of(arguments,
                            [](const Expr& argument) { return argument->type.is_pointer(); }))
      return std::nullopt;
    if (const auto function = math_named(stem); function && !absl::EndsWith(stem, "pi")) {
      return math(*function, arguments,
                  is_fast                      ? call.fast_math.intrinsics
                  : arguments[0]->type == kF32 ? call.fast_math.of_function(*function)
                                               : Accuracy::kAccurate);
    }
    if (Lowered result = lower_operation(stem, arguments)) return result;
    if (Lowered result = lower_any_function(stem, arguments)) return result;
    if (!arguments[0]->type.is_float()) return std::nullopt;
    return lower_float_function(stem, arguments, builder);
  };
  const absl::string_view stem = absl::StripSuffix(name, "f");
  if (Lowered result = lower(name)) return result;
  if (Lowered result = lower(stem)) return result;
  if (Lowered result = library(std::string(name), arguments)) return result;
  return library(std::string(stem), arguments);
}

}  // namespace sarek::ir::frontend
