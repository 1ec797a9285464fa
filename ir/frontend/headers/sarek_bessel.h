// Bessel functions: a part of sarek_special_functions.h. An `order` is 0 or 1. The long ones do not
// contract, because some devices emulate each fma.

// The terms of Hankel's expansion for a large x, summed by their index modulo 4.
SAREK_DEFINE(void, hankel_sums)(int order, T x, T* sums) {
#pragma clang fp contract(off)
  T term = 1;
  for (T k = 1; k <= SAREK_BY_WIDTH(12, 28); ++k) {
    term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
    const T next = sums[1] + term;
    sums[1] = sums[2], sums[2] = sums[3], sums[3] = sums[0], sums[0] = next;
  }
  sums[0] += 1;
}

SAREK_DEFINE(T, bessel_far)(int order, bool is_y, T x) {
#pragma clang fp contract(off)
  T sums[4] = {};
  __sarek_hankel_sums(order, x, sums);
  const T p = sums[0] - sums[2], q = sums[1] - sums[3], sine = sin(x), cosine = cos(x);
  // Each of the order and the kind turns the phase back by a quarter.
  const T first = p * (sine + cosine) - q * (sine - cosine);
  const T second = p * (sine - cosine) + q * (sine + cosine);
  const int quarters = order + is_y;
  return (quarters == 0 ? first : quarters == 1 ? second : -first) * (T)(M_2_SQRTPI / 2) / sqrt(x);
}

// The ascending series, for an x below 2.3.
SAREK_DEFINE(T, bessel_near)(int order, bool is_y, T x) {
#pragma clang fp contract(off)
  T term = order == 0 ? 1 : x / 2, harmonic = order, plain = term, weighted = term * harmonic;
  for (T k = 1; k < SAREK_BY_WIDTH(8, 14); ++k) {
    term *= -x * x / (4 * k * (k + order));
    harmonic += 1 / k + 1 / (k + order);
    plain += term, weighted += term * harmonic;
  }
  if (!is_y) return plain;
  // The constant is log(2) less Euler's.
  const T regular = (T)M_2_PI * ((log(x) - (T)0.11593151565841245) * plain - weighted / 2);
  return order == 0 ? regular : regular - (T)M_2_PI / x;
}

// Taylor's series at a distance from a zero. Bessel's equation gives each term from four before.
SAREK_DEFINE(T, bessel_from_zero)(int order, T zero, T slope, T distance) {
#pragma clang fp contract(off)
  const T ratio = distance / zero, square = distance * distance;
  T first = 0, second = 0, third = 0, last = slope * distance, rest = 0;
  for (T k = 0; k < SAREK_BY_WIDTH(18, 42); ++k) {
    const T older = (ratio * ratio * (k * k - order) + square) * third +
                    ratio * square * (2 * second + ratio * first);
    first = second, second = third, third = last;
    last = -(ratio * (2 * k + 1) * last + older / (k + 1)) / (k + 2);
    rest += last;
  }
  return slope * distance + rest;
}

// J or Y of an x that is not negative.
SAREK_DEFINE(T, bessel)(int order, bool is_y, T x) {
  if (x >= 19) return isinf(x) ? 0 : __sarek_bessel_far(order, is_y, x);
  T nearest = 0, rest = 0, slope = 0;
  // Each zero takes over from the one before, halfway or where its series converges soon enough.
  const auto consider = [&](T zero, T rest_of_zero, T slope_there) {
    const bool is_next = x > (is_y & zero < 6 ? (T)0.574 * zero : zero - fmin((T)1.6, zero / 2));
    nearest = is_next ? +zero : +nearest;
    rest = is_next ? +rest_of_zero : +rest;
    slope = is_next ? +slope_there : +slope;
  };
#define SAREK_ZERO(high, low, slope) consider(high, high - (T)high + low, slope)
  if (!is_y && order == 0) {
    SAREK_ZERO(2.404825557695773, -1.1766916515e-16, -0.5191474972894667);
    SAREK_ZERO(5.520078110286311, 8.0885971461e-17, 0.34026480655836816);
    SAREK_ZERO(8.653727912911013, -2.9281260732e-16, -0.27145229992838193);
    SAREK_ZERO(11.791534439014281, 2.8129569128e-16, 0.23245983136472478);
    SAREK_ZERO(14.930917708487787, -7.0705145060e-16, -0.20654643307799603);
    SAREK_ZERO(18.071063967910924, -9.6580480894e-16, 0.18772880304043943);
  } else if (!is_y) {
    SAREK_ZERO(3.8317059702075125, -1.5269184090e-16, -0.402759395702553);
    SAREK_ZERO(7.015586669815619, -9.4141656534e-17, 0.30011575252613254);
    SAREK_ZERO(10.173468135062722, 4.4821622748e-16, -0.2497048770578432);
    SAREK_ZERO(13.323691936314223, 2.6004080647e-16, 0.21835940724787295);
    SAREK_ZERO(16.470630050877634, -1.6190195448e-15, -0.1964653714686572);
    SAREK_ZERO(19.615858510468243, -1.0044456345e-15, 0.18006337534431555);
  } else if (order == 0) {
    SAREK_ZERO(0.8935769662791675, 2.6596231540e-17, 0.8794208024971948);
    SAREK_ZERO(3.957678419314858, -1.0764340698e-16, -0.40254267177502423);
    SAREK_ZERO(7.086051060301773, -8.8352857231e-17, 0.3000976149104752);
    SAREK_ZERO(10.222345043496418, -7.9673950503e-16, -0.2497012375146848);
    SAREK_ZERO(13.361097473872764, -6.6261094937e-16, 0.21835829659767134);
    SAREK_ZERO(16.50092244152809, 1.0187464212e-15, -0.19646493789501676);
    SAREK_ZERO(19.64130970088794, -1.3738085245e-15, 0.18006317633754418);
  } else {
    SAREK_ZERO(2.197141326031017, -4.8259835876e-17, 0.5207864124022675);
    SAREK_ZERO(5.429681040794135, 4.1625140267e-16, -0.3403180455234406);
    SAREK_ZERO(8.596005868331169, 2.8415838340e-16, 0.27145987731153354);
    SAREK_ZERO(11.749154830839881, 2.9466381668e-17, -0.23246176601703875);
    SAREK_ZERO(14.897442128336726, -6.0721489955e-16, 0.2065471103565926);
    SAREK_ZERO(18.043402276727857, -1.4499889213e-15, -0.1877290919149097);
  }
  const bool is_apart = nearest == 0 | is_y & x > (T)1.426 * nearest;
  return is_apart ? __sarek_bessel_near(order, is_y, x)
                  : __sarek_bessel_from_zero(order, nearest, slope, x - nearest - rest);
}

SAREK_DEFINE(T, bessel_y)(int order, T x) {
  const T value = __sarek_bessel(order, true, x);
  return x > 0 ? +value : x == 0 ? -INFINITY : NAN;
}
// `value` is that of an odd function at |x|.
SAREK_DEFINE(T, mirrored)(T value, T x) { return signbit(x) ? -value : value; }

SAREK_DEFINE(T, j0)(T x) { return __sarek_bessel(0, false, fabs(x)); }
SAREK_DEFINE(T, j1)(T x) { return __sarek_mirrored(__sarek_bessel(1, false, fabs(x)), x); }
SAREK_DEFINE(T, y0)(T x) { return __sarek_bessel_y(0, x); }
SAREK_DEFINE(T, y1)(T x) { return __sarek_bessel_y(1, x); }

// By the recurrence from orders 0 and 1. An overflow stays one.
SAREK_DEFINE(T, bessel_upwards)(int n, bool is_y, T x) {
  T before = 0, value = 0;
  for (int order = 0; order <= min(n, 1); ++order)
    before = value, value = is_y ? __sarek_bessel_y(order, x) : __sarek_bessel(order, false, x);
  for (int k = 1; k < n && isfinite(value); ++k) {
    const T next = 2 * (T)k / x * value - before;
    before = value, value = next;
  }
  return n < 0 ? NAN : value;
}
SAREK_DEFINE(T, yn)(int n, T x) { return __sarek_bessel_upwards(n, true, x); }
// For J that is stable up to the order x. Beyond, a continued fraction gives each order's ratio to
// the one before.
SAREK_DEFINE(T, jn)(int n, T x) {
  const T size = fabs(x);
  const int stable = min(n, max((int)size, 1));
  T value = __sarek_bessel_upwards(stable, false, size);
  if (n > (T)1.36 * size + 800) {
    value = 0;
  } else if (n > stable) {
    T ratio = 0;
    for (long k = n + 12L + (long)(8 * cbrt((T)n)); k > stable; --k) {
      ratio = size / (2 * k - size * ratio);
      if (k <= n) value *= ratio;
    }
  }
  return n % 2 != 0 ? __sarek_mirrored(value, x) : value;
}

// I of an x that is not negative.
SAREK_DEFINE(T, bessel_i)(int order, T x) {
  if (x >= SAREK_BY_WIDTH(9, 19)) {
    T sums[4] = {};
    __sarek_hankel_sums(order, x, sums);
    const T root = exp(x / 2), series = sums[0] + (sums[2] - sums[1] - sums[3]);
    return isinf(root) ? root : root * (series * (T)(M_2_SQRTPI * M_SQRT1_2 / 2) / sqrt(x)) * root;
  }
  T sum = 1;
  for (T k = SAREK_BY_WIDTH(17, 36); k > 0; --k) sum = 1 + sum * x * (x / (4 * k * (k + order)));
  return order == 0 ? sum : sum * (x / 2);
}
SAREK_DEFINE(T, cyl_bessel_i0)(T x) { return __sarek_bessel_i(0, fabs(x)); }
SAREK_DEFINE(T, cyl_bessel_i1)(T x) { return copysign(__sarek_bessel_i(1, fabs(x)), x); }
