// Float arithmetic in all widths, alone and in pairs. It computes in doubles, which have more than
// twice the digits of the narrower types, so rounding again changes nothing but for fma.
#include <cfenv>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

constexpr std::string_view kFloats = "f16 f16x2 bf16 bf16x2 f32 f32x2 f64";

// function(mode.read(x)...) for each element.
template <typename Compute, typename... Sources>
Bits map_floats(const FloatMode& mode, const Compute& function, Sources... x) {
  const Bits low = mode.write(function(mode.read(x)...));
  if (mode.type.count == 1) return low;
  return low | mode.write(function(mode.read(x >> mode.type.bits)...)) << mode.type.bits;
}

// Two roundings in one direction are as good as one.
template <typename Compute>
auto rounded(Rounding rounding, Compute function) {
  return [=](auto... x) -> double {
    if (rounding == Rounding::kNearest) return function(x...);
    std::fesetround(std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                               FE_UPWARD}[static_cast<int>(rounding)]);
    // These keep the compiler from moving the operation out of the mode.
    const auto pinned = [](double value) -> double {
      const volatile double copy = value;
      return copy;
    };
    const double result = pinned(function(pinned(x)...));
    std::fesetround(FE_TONEAREST);
    return result;
  };
}

auto fused(const FloatMode& mode) {
  const bool is_direct = mode.type.bits == 64 || mode.rounding != Rounding::kNearest;
  return rounded(mode.rounding, [=](double a, double b, double c) {
    if (is_direct) return std::fma(a, b, c);
    // The product is exact. An inexact sum is made odd, so that it cannot pass for a tie.
    const double product = a * b;
    const double sum = product + c;
    const double part = sum - product;
    const double error = (product - (sum - part)) + (c - part);
    if (!std::isfinite(sum) || error == 0) return sum;
    const Bits inwards = std::bit_cast<Bits>(sum) - ((error < 0) != (sum < 0) ? 1 : 0);
    return std::bit_cast<double>(inwards | 1);
  });
}

template <int kSources, typename Compute>
Action compute_floats(Decoder& in, const FloatMode& mode, Compute function) {
  const auto mapped = [=](auto... x) { return map_floats(mode, function, x...); };
  if constexpr (kSources == 1) return in.compute(mapped, mode.type);
  if constexpr (kSources == 2) return in.compute(mapped, mode.type, mode.type);
  if constexpr (kSources == 3) return in.compute(mapped, mode.type, mode.type, mode.type);
}

FloatMode take_float_mode(Decoder& in, std::string_view types) {
  FloatMode mode = {in.take_type(types)};
  // Of the bfloats' instructions, only ex2 has it.
  const bool may_flush = mode.type.name.starts_with('f') ? mode.type.bits != 64 : in.is({"ex2"});
  mode.flushes = may_flush && in.take("ftz");
  return mode;
}

// Whether the instruction names one.
bool take_rounding(Decoder& in, FloatMode& mode) {
  const std::optional<size_t> index =
      mode.type.bits == 16 ? in.take_any({"rn"}) : in.take_any({"rn", "rz", "rm", "rp"});
  mode.rounding = static_cast<Rounding>(index.value_or(0));
  return index.has_value();
}

Action decode_contractible_product(Decoder& in, const FloatMode& mode) {
  const Product product = {mode.type.name, mode.flushes, in.new_slot(), in.new_slot()};
  in.gives(product);
  const Slot to = in.result();
  const Operand a = in.source(mode.type);
  return [=, b = in.source(mode.type)](Thread& thread) {
    thread.set(product.first, thread.get(a));
    thread.set(product.second, thread.get(b));
    thread.set(to, map_floats(mode, std::multiplies<>(), thread.get(a), thread.get(b)));
  };
}

// ptxas may make an fma of a mul and an add or sub that name no rounding. This always does, so that
// a missing .rn changes the result.
Action decode_contractible_sum(Decoder& in, const FloatMode& mode) {
  const Slot to = in.result();
  const std::array terms = {&in.term(), &in.term()};
  const std::array signs = {1.0, in.name() == "sub" ? -1.0 : 1.0};
  std::array products = {in.product_in(*terms[0]), in.product_in(*terms[1])};
  // It has no gain from a product that it must round anyway, as in p - p.
  if (products[0] && products[1] && products[0]->first == products[1]->first) products = {};
  for (const int side : {0, 1}) {
    const std::optional<Product> product = products[side];
    if (!product || product->type != mode.type.name || product->flushes != mode.flushes) continue;
    const double sign = product->is_negated ? -signs[side] : signs[side];
    const auto sum = [sign, other = signs[1 - side], fma = fused(mode)](
                         double a, double b, double c) { return fma(sign * a, b, other * c); };
    return [=, addend = in.source(*terms[1 - side], mode.type)](Thread& thread) {
      thread.set(to, map_floats(mode, sum, thread.get({product->first}),
                                thread.get({product->second}), thread.get(addend)));
    };
  }
  return [=, a = in.source(*terms[0], mode.type),
          b = in.source(*terms[1], mode.type)](Thread& thread) {
    const auto sum = [&](double x, double y) { return x + signs[1] * y; };
    thread.set(to, map_floats(mode, sum, thread.get(a), thread.get(b)));
  };
}

Action decode_basic(Decoder& in) {
  FloatMode mode = take_float_mode(in, kFloats);
  const bool is_explicit = take_rounding(in, mode);
  mode.saturates = mode.type.name.starts_with('f') && mode.type.bits != 64 && in.take("sat");
  if (in.is({"fma", "mad"})) {
    if (!is_explicit) in.refuse("a rounding is missing");
    mode.is_relu = mode.type.bits == 16 && in.take("relu");
    return compute_floats<3>(in, mode, fused(mode));
  }
  if (in.is({"mul"})) {
    if (!is_explicit && !mode.saturates) return decode_contractible_product(in, mode);
    return compute_floats<2>(in, mode, rounded(mode.rounding, std::multiplies<>()));
  }
  if (!is_explicit) return decode_contractible_sum(in, mode);
  if (in.is({"add"})) return compute_floats<2>(in, mode, rounded(mode.rounding, std::plus<>()));
  return compute_floats<2>(in, mode, rounded(mode.rounding, std::minus<>()));
}

// The correctly rounded result is within the bounds of each approximation. Where the manual says
// how one falls short, so does this.
Action decode_approximation(Decoder& in) {
  using Exact = double (*)(double);
  struct Entry {
    std::string_view types;
    Exact exact;
  };
  static const std::map<std::string_view, Entry> kEntries = {
      {"rcp", {"f32 f64", [](double x) { return 1 / x; }}},
      {"rsqrt", {"f32 f64", [](double x) { return static_cast<double>(1 / sqrtl(x)); }}},
      {"sqrt", {"f32", [](double x) { return std::sqrt(x); }}},
      {"sin", {"f32", [](double x) { return std::sin(x); }}},
      {"cos", {"f32", [](double x) { return std::cos(x); }}},
      {"lg2", {"f32", [](double x) { return std::log2(x); }}},
      {"ex2", {"f16 f16x2 bf16 bf16x2 f32", [](double x) { return std::exp2(x); }}},
      {"tanh", {"f16 f16x2 bf16 bf16x2 f32", [](double x) { return std::tanh(x); }}}};
  if (in.is({"div"})) {
    return compute_floats<2>(in, take_float_mode(in, "f32"), [](double a, double b) {
      if (std::fabs(b) < 0x1p-126) return a / b;
      return a *
             (std::fabs(b) > 0x1p126 ? std::copysign(0.0, b) : double{static_cast<float>(1 / b)});
    });
  }
  const Entry entry = kEntries.at(in.name());
  const FloatMode mode = take_float_mode(in, entry.types);
  if (mode.type.bits != 64 || !in.take("ftz")) return compute_floats<1>(in, mode, entry.exact);
  // It reads and writes only the high word.
  return in.compute(
      [exact = entry.exact](Bits a) {
        const auto high_word = [](Bits bits) {
          return bits & ((bits >> 52 & 0x7ff) != 0 ? ~low_bits(32) : ~low_bits(63));
        };
        const double result = exact(std::bit_cast<double>(high_word(a)));
        return std::isnan(result) ? low_bits(31) << 32 : high_word(std::bit_cast<Bits>(result));
      },
      kF64);
}

Action decode_quotient_or_root(Decoder& in) {
  if (in.take("approx")) return decode_approximation(in);
  if (!in.is({"div", "rcp", "sqrt"})) in.refuse(".approx is missing");
  FloatMode mode = take_float_mode(in, "f32 f64");
  const bool is_full = in.is({"div"}) && mode.type.bits == 32 && in.take("full");
  if (!is_full && !take_rounding(in, mode)) in.refuse("a rounding is missing");
  if (in.is({"div"})) return compute_floats<2>(in, mode, rounded(mode.rounding, std::divides<>()));
  return compute_floats<1>(in, mode, rounded(mode.rounding, [is_root = in.is({"sqrt"})](double x) {
                             return is_root ? std::sqrt(x) : 1 / x;
                           }));
}

Action decode_extreme(Decoder& in) {
  const FloatMode mode = take_float_mode(in, kFloats);
  const bool keeps_nan = mode.type.bits != 64 && in.take("NaN");
  const bool mixes_signs = mode.type.bits != 64 && in.take("xorsign") && in.take("abs");
  return compute_floats<2>(in, mode, [=, is_min = in.is({"min"})](double a, double b) -> double {
    const bool signs_differ = std::signbit(a) != std::signbit(b);
    if (mixes_signs) a = std::fabs(a), b = std::fabs(b);
    if (keeps_nan && std::isunordered(a, b)) return NAN;
    const bool is_less = a == b ? std::signbit(a) : a < b;
    const double chosen = std::isnan(b) || (!std::isnan(a) && is_less == is_min) ? a : b;
    return mixes_signs && signs_differ ? -chosen : chosen;
  });
}

Action decode_sign(Decoder& in) {
  if (in.is({"copysign"})) {
    const Type type = in.take_type("f32 f64");
    return in.compute(
        [size = low_bits(type.bits - 1)](Bits a, Bits b) { return (a & ~size) | (b & size); }, type,
        type);
  }
  const FloatMode mode = take_float_mode(in, kFloats);
  if (in.is({"abs"}))
    return compute_floats<1>(in, mode, [](double x) { return std::isnan(x) ? x : std::fabs(x); });
  const Slot to = in.result();
  std::optional<Product> product = in.product_in(in.peek());
  if (product) product->is_negated = !product->is_negated;
  in.gives(product);
  return [=, from = in.source(mode.type)](Thread& thread) {
    thread.set(to, map_floats(mode, std::negate<>(), thread.get(from)));
  };
}

}  // namespace

Action decode_float(Decoder& in) {
  if (!in.has_float_type()) return {};
  if (in.is({"add", "sub", "mul", "fma", "mad"})) return decode_basic(in);
  if (in.is({"div", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh"}))
    return decode_quotient_or_root(in);
  if (in.is({"min", "max"})) return decode_extreme(in);
  if (in.is({"abs", "neg", "copysign"})) return decode_sign(in);
  return {};
}

}  // namespace sarek::doubles::ptx
