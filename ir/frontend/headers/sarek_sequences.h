// Clang makes an integer sequence of any length in one step, which no budget could stop.
#pragma once
#pragma clang system_header

template <typename T, T N>
struct __sarek_length {
  static_assert(N <= 1'000'000, "an integer sequence may have at most 1,000,000 elements");
  static constexpr T value = N <= 1'000'000 ? N : 0;
};
template <template <typename U, U...> class Sequence, typename T, T N>
using __sarek_sequence = __make_integer_seq<Sequence, T, __sarek_length<T, N>::value>;
#define __make_integer_seq __sarek_sequence
