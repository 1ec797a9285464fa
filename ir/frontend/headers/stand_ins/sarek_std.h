// The parts of the standard library that kernels use.
#pragma once
extern "C++" {
namespace std {

using nullptr_t = decltype(nullptr);

template <typename T, T V>
struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = V;
  constexpr operator T() const { return V; }
  constexpr T operator()() const { return V; }
};
template <bool V>
using bool_constant = integral_constant<bool, V>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

#define SAREK_TEST(name)                       \
  template <typename T>                        \
  struct name : bool_constant<__##name(T)> {}; \
  template <typename T>                        \
  constexpr bool name##_v = __##name(T);
SAREK_TEST(is_integral);
SAREK_TEST(is_floating_point);
SAREK_TEST(is_arithmetic);
SAREK_TEST(is_signed);
SAREK_TEST(is_unsigned);
SAREK_TEST(is_pointer);
SAREK_TEST(is_const);
SAREK_TEST(is_void);
SAREK_TEST(is_enum);
SAREK_TEST(is_class);
SAREK_TEST(is_reference);
SAREK_TEST(is_trivially_copyable);
#define SAREK_RELATION(name)                      \
  template <typename A, typename B>               \
  struct name : bool_constant<__##name(A, B)> {}; \
  template <typename A, typename B>               \
  constexpr bool name##_v = __##name(A, B);
SAREK_RELATION(is_same);
SAREK_RELATION(is_base_of);
SAREK_RELATION(is_convertible);
#define SAREK_CHANGE(name, how) \
  template <typename T>         \
  struct name {                 \
    using type = how(T);        \
  };                            \
  template <typename T>         \
  using name##_t = typename name<T>::type;
SAREK_CHANGE(remove_const, __remove_const);
SAREK_CHANGE(remove_cv, __remove_cv);
SAREK_CHANGE(decay, __decay);
SAREK_CHANGE(remove_reference, __remove_reference_t);
SAREK_CHANGE(remove_cvref, __remove_cvref);
SAREK_CHANGE(remove_pointer, __remove_pointer);
SAREK_CHANGE(underlying_type, __underlying_type);
SAREK_CHANGE(make_signed, __make_signed);
SAREK_CHANGE(make_unsigned, __make_unsigned);

template <bool, typename T = void>
struct enable_if {};
template <typename T>
struct enable_if<true, T> {
  using type = T;
};
template <bool V, typename T = void>
using enable_if_t = typename enable_if<V, T>::type;
template <bool, typename A, typename B>
struct conditional {
  using type = A;
};
template <typename A, typename B>
struct conditional<false, A, B> {
  using type = B;
};
template <bool V, typename A, typename B>
using conditional_t = typename conditional<V, A, B>::type;
template <typename...>
using void_t = void;

template <typename T, T... I>
struct integer_sequence {
  static constexpr size_t size() { return sizeof...(I); }
};
template <size_t... I>
using index_sequence = integer_sequence<size_t, I...>;
// Clang makes the whole pack at once, where no limit of the front end can stop it.
template <typename T, T N>
using make_integer_sequence = __make_integer_seq<integer_sequence, T, N>;
template <size_t N>
using make_index_sequence = make_integer_sequence<size_t, N>;

template <typename T>
__host__ __device__ T&& declval();
template <typename T>
constexpr remove_reference_t<T>&& move(T&& x) {
  return static_cast<remove_reference_t<T>&&>(x);
}
template <typename T>
constexpr T&& forward(remove_reference_t<T>& x) {
  return static_cast<T&&>(x);
}
template <typename T>
constexpr void swap(T& a, T& b) {
  const T was = a;
  a = b;
  b = was;
}
template <typename T>
constexpr const T& min(const T& a, const T& b) {
  return b < a ? b : a;
}
template <typename T>
constexpr const T& max(const T& a, const T& b) {
  return a < b ? b : a;
}
template <typename T>
constexpr T min(initializer_list<T> all) {
  T best = *all.begin();
  for (const T& one : all) best = min(best, one);
  return best;
}
template <typename T>
constexpr T max(initializer_list<T> all) {
  T best = *all.begin();
  for (const T& one : all) best = max(best, one);
  return best;
}
template <typename To, typename From>
constexpr To bit_cast(const From& x) {
  return __builtin_bit_cast(To, x);
}
template <typename A, typename B>
using common_type_t = decay_t<decltype(true ? declval<A>() : declval<B>())>;
template <typename T>
constexpr const T& clamp(const T& x, const T& low, const T& high) {
  return x < low ? low : high < x ? high : x;
}

template <typename A, typename B>
struct pair {
  A first;
  B second;
};
template <typename A, typename B>
constexpr pair<A, B> make_pair(A a, B b) {
  return {a, b};
}

template <typename T, size_t N>
struct array {
  T __items[N];
  constexpr T& operator[](size_t i) { return __items[i]; }
  constexpr const T& operator[](size_t i) const { return __items[i]; }
  constexpr T* data() { return __items; }
  constexpr const T* data() const { return __items; }
  constexpr T* begin() { return __items; }
  constexpr const T* begin() const { return __items; }
  constexpr T* end() { return __items + N; }
  constexpr const T* end() const { return __items + N; }
  constexpr size_t size() const { return N; }
  constexpr void fill(const T& x) {
    for (T& item : __items) item = x;
  }
};

template <typename T>
struct numeric_limits;
template <typename T>
  requires(__is_integral(T))
struct numeric_limits<T> {
  static constexpr bool is_integer = true, is_signed = T(-1) < 0, has_infinity = false;
  static constexpr bool is_specialized = true, is_iec559 = false, has_quiet_NaN = false;
  static constexpr int digits = 8 * sizeof(T) - is_signed;
  static constexpr T max() { return ~0ULL >> (64 - digits); }
  static constexpr T min() { return is_signed ? ~max() : 0; }
  static constexpr T lowest() { return min(); }
  static constexpr T epsilon() { return 0; }
  static constexpr T infinity() { return 0; }
};
#define SAREK_LIMITS(T, prefix)                                                          \
  template <>                                                                            \
  struct numeric_limits<T> {                                                             \
    static constexpr bool is_integer = false, is_signed = true, has_infinity = true;     \
    static constexpr bool is_specialized = true, is_iec559 = true, has_quiet_NaN = true; \
    static constexpr int digits = __##prefix##_MANT_DIG__;                               \
    static constexpr T max() { return prefix##_MAX; }                                    \
    static constexpr T min() { return prefix##_MIN; }                                    \
    static constexpr T lowest() { return -max(); }                                       \
    static constexpr T epsilon() { return prefix##_EPSILON; }                            \
    static constexpr T infinity() { return INFINITY; }                                   \
    static constexpr T denorm_min() { return prefix##_TRUE_MIN; }                        \
    static constexpr T quiet_NaN() { return NAN; }                                       \
  };
SAREK_LIMITS(float, FLT);
SAREK_LIMITS(double, DBL);

}  // namespace std
}
