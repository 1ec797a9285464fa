// Arithmetic that rounds down, towards zero or up, for a `direction` of -1, 0 or 1: a part of
// sarek_library.h. It works on integers, so it is exact also where a device flushes denormals or
// divides inexactly.
namespace __sarek {

// (high + low / 2^64) * 2^exponent. Bit 0 of `low` also stands for all that is below it.
struct Exact {
  bool is_negative;
  unsigned long high, low;
  int exponent;
};

__device__ inline Exact product(Exact a, Exact b) {
  const unsigned long left = a.high << 1, right = b.high << 1;
  return {a.is_negative != b.is_negative, __umul64hi(left, right), left * right,
          a.exponent + b.exponent + 62};
}

// With this exponent, which is no less than its own, and in two's complement.
__device__ inline Exact aligned(Exact x, int exponent) {
  int by = exponent - x.exponent;
  if (by >= 64) x.low = x.high | (x.low != 0), x.high = 0, by = min(by - 64, 63);
  const unsigned long lost = x.low << 1 << (63 - by);
  x.low = x.high << 1 << (63 - by) | x.low >> by | (lost != 0);
  x.high >>= by;
  if (x.is_negative) x.high = ~x.high + (x.low == 0), x.low = -x.low;
  return x;
}

__device__ inline Exact sum(Exact a, Exact b, int direction) {
  const int exponent = max(a.exponent, b.exponent);
  const Exact left = aligned(a, exponent), right = aligned(b, exponent);
  unsigned long low = left.low + right.low, high = left.high + right.high + (low < left.low);
  bool is_negative = (long)high < 0;
  if (is_negative) high = ~high + (low == 0), low = -low;
  if ((high | low) == 0)
    is_negative = direction < 0 ? a.is_negative | b.is_negative : a.is_negative & b.is_negative;
  return {is_negative, high, low, exponent};
}

// U is as wide as T, which has M bits of fraction and the bias B.
template <typename T, typename U, int M, int B>
struct Directed {
  // The leading one is at bit 61. A zero lies far below all else.
  static __device__ Exact exact(T x) {
    const U bits = __builtin_bit_cast(U, x), size = bits << 1 >> 1;
    const int biased = max((int)(size >> M), 1);
    const unsigned long digits = size - ((U)(biased - 1) << M);
    const int shift = __clzll(digits) - 2;
    return {bits != size, digits << shift, 0, size == 0 ? -9999 : biased - B - M - shift};
  }

  static __device__ T rounded(Exact x, int direction) {
    const int shift = __clzll(x.high) - 1;
    const unsigned long digits =
        x.high << shift | x.low >> 1 >> (63 - shift) | (x.low << shift != 0);
    const int exponent = x.exponent - shift, top = exponent + 63 - __clzll(digits);
    const int kept_top = max(top, 1 - B), drop = min(kept_top - M - exponent, 63);
    const unsigned long kept = drop > 0 ? digits >> drop : digits << -drop;
    const bool is_inexact = (top > B) | (drop > 0) & (kept << drop != digits);
    const U inwards = top > B ? ((U)(2 * B + 1) << M) - 1 : ((U)(kept_top + B - 1) << M) + (U)kept;
    const U size = inwards + (is_inexact & (direction == (x.is_negative ? -1 : 1)));
    return __builtin_bit_cast(T, (U)x.is_negative << (8 * sizeof(U) - 1) | (digits ? size : 0));
  }

  static __device__ T add(T a, T b, int direction) {
    return isfinite(a) & isfinite(b) ? rounded(sum(exact(a), exact(b), direction), direction)
                                     : a + b;
  }

  static __device__ T multiply(T a, T b, int direction) {
    return isfinite(a) & isfinite(b) ? rounded(product(exact(a), exact(b)), direction) : a * b;
  }

  static __device__ T multiply_add(T a, T b, T c, int direction) {
    if (!(isfinite(a) & isfinite(b))) return (T)(a * b) + c;
    return isfinite(c) ? rounded(sum(product(exact(a), exact(b)), exact(c), direction), direction)
                       : c;
  }

  // The device's quotient is near, so the remainder is small although its two terms wrap.
  static __device__ T divide(T a, T b, int direction) {
    const Exact top = exact(a), bottom = exact(b);
    if (!(isfinite(a) & isfinite(b)) | (top.high == 0) | (bottom.high == 0)) return a / b;
    const long dividend = top.high >> (61 - M), divisor = bottom.high >> (61 - M);
    const long near = (T)dividend / (T)divisor * (T)(2L << M);
    const long rest = ((unsigned long)dividend << (M + 1)) - (unsigned long)near * divisor;
    const long step = rest / divisor, left = rest - step * divisor;
    return rounded({top.is_negative != bottom.is_negative, near + step - (left < 0), left != 0,
                    top.exponent - bottom.exponent - (M + 1)},
                   direction);
  }

  // Likewise. Newton's step is never too low, and at most two too high.
  static __device__ T root(T a, int direction) {
    const Exact x = exact(a);
    if (!isfinite(a) | x.is_negative | (x.high == 0)) return sqrt(a);
    const int odd = (x.exponent + 61) & 1;
    const unsigned long digits = x.high >> (61 - M) << odd;
    const auto rest = [=](unsigned long near) { return (long)((digits << M) - near * near); };
    long near = sqrt((T)(long)digits * (T)(1L << M));
    near += rest(near) / (2 * near);
    near -= rest(near) < 0;
    near -= rest(near) < 0;
    return rounded({false, near, rest(near) != 0, (x.exponent + 61 - odd) / 2 - M}, direction);
  }
};

}  // namespace __sarek

#define SAREK_DIRECTED_ARITHMETIC(T, ...)                                                     \
  SAREK_DEFINE(T, directed_add)(T a, T b, int to) { return __VA_ARGS__::add(a, b, to); }      \
  SAREK_DEFINE(T, directed_sub)(T a, T b, int to) { return __VA_ARGS__::add(a, -b, to); }     \
  SAREK_DEFINE(T, directed_mul)(T a, T b, int to) { return __VA_ARGS__::multiply(a, b, to); } \
  SAREK_DEFINE(T, directed_div)(T a, T b, int to) { return __VA_ARGS__::divide(a, b, to); }   \
  SAREK_DEFINE(T, directed_rcp)(T a, int to) { return __VA_ARGS__::divide(1, a, to); }        \
  SAREK_DEFINE(T, directed_sqrt)(T a, int to) { return __VA_ARGS__::root(a, to); }            \
  SAREK_DEFINE(T, directed_fma)(T a, T b, T c, int to) {                                      \
    return __VA_ARGS__::multiply_add(a, b, c, to);                                            \
  }
SAREK_DIRECTED_ARITHMETIC(float, __sarek::Directed<float, unsigned, 23, 127>);
SAREK_DIRECTED_ARITHMETIC(double, __sarek::Directed<double, unsigned long, 52, 1023>);
