// The prelude's warp operations.
__device__ unsigned __sarek_thread_rank(), __sarek_warp_lane(), __sarek_warp_active();
__device__ unsigned __sarek_warp_ballot(unsigned, bool);
__device__ void __sarek_warp_sync(unsigned);

// Applies `move` to each word of a value.
template <typename T, typename Move>
__device__ T __sarek_by_words(const T& value, Move move) {
  if constexpr (sizeof(T) == 4) {
    return __builtin_bit_cast(T, move(__builtin_bit_cast(unsigned, value)));
  } else {
    unsigned words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
    const auto step = [&]<int I>(auto& next) {
      words[I] = move(words[I]);
      if constexpr (4 * I + 4 < sizeof(T)) next.template operator()<I + 1>(next);
    };
    step.template operator()<0>(step);
    T moved = value;
    memcpy(&moved, words, sizeof(T));
    return moved;
  }
}

// CUDA has no overloads for narrow integers, so they are promoted.
template <typename T, bool = __is_integral(T)>
struct __sarek_shuffled {
  using type = T;
};
template <typename T>
struct __sarek_shuffled<T, true> {
  using type = decltype(+T());
};

#define SAREK_SHUFFLE(name, op, Lane)                                                      \
  __device__ unsigned __sarek_warp_##op(unsigned, unsigned, unsigned, unsigned);           \
  template <typename T>                                                                    \
  __device__ auto name##_sync(unsigned mask, T value, Lane lane, int width = 32) {         \
    return __sarek_by_words<typename __sarek_shuffled<T>::type>(                           \
        value, [=](unsigned word) { return __sarek_warp_##op(mask, word, lane, width); }); \
  }                                                                                        \
  template <typename T>                                                                    \
  __device__ auto name(T value, Lane lane, int width = 32) {                               \
    return name##_sync(__sarek_warp_active(), value, lane, width);                         \
  }
SAREK_SHUFFLE(__shfl, shuffle, int);
SAREK_SHUFFLE(__shfl_up, shuffle_up, unsigned);
SAREK_SHUFFLE(__shfl_down, shuffle_down, unsigned);
SAREK_SHUFFLE(__shfl_xor, shuffle_xor, int);

__device__ inline void __syncwarp(unsigned mask = ~0U) { __sarek_warp_sync(mask); }
__device__ inline unsigned __activemask() { return __sarek_warp_active(); }
__device__ inline unsigned __ballot_sync(unsigned mask, int vote) {
  return __sarek_warp_ballot(mask, vote);
}
__device__ inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__device__ inline int __all_sync(unsigned mask, int vote) {
  return __ballot_sync(mask, !vote) == 0;
}
__device__ inline int __uni_sync(unsigned mask, int vote) {
  return __all_sync(mask, vote) | !__any_sync(mask, vote);
}
__device__ inline unsigned __ballot(int vote) { return __ballot_sync(__activemask(), vote); }
__device__ inline int __any(int vote) { return __any_sync(__activemask(), vote); }
__device__ inline int __all(int vote) { return __all_sync(__activemask(), vote); }

// Calls `visit` with each lane of the mask that has not ended, and with its value.
template <typename T, typename Visit>
__device__ void __sarek_each_lane(unsigned mask, T value, Visit visit) {
  for (unsigned rest = __ballot_sync(mask, true); rest != 0; rest &= rest - 1)
    visit(__ffs(rest) - 1, (T)__shfl_sync(mask, value, __ffs(rest) - 1));
}

template <typename T, typename Op>
__device__ T __sarek_reduce(unsigned mask, T value, Op op) {
  if (__ballot_sync(mask, true) == ~0U) {
    for (int step = 16; step > 0; step >>= 1)
      value = op(value, (T)__shfl_xor_sync(mask, value, step));
    return value;
  }
  T total = value;
  bool is_first = true;
  __sarek_each_lane(mask, value, [&](int, T other) {
    total = is_first ? other : op(total, other), is_first = false;
  });
  return total;
}
#define SAREK_REDUCE(name, with_sign, result)                              \
  __device__ unsigned __sarek_warp_reduce_##name(unsigned, unsigned);      \
  __device__ unsigned __sarek_warp_reduce_##with_sign(unsigned, unsigned); \
  template <typename T>                                                    \
  __device__ auto __reduce_##name##_sync(unsigned mask, T value) {         \
    if constexpr (sizeof(T) > 4 || !__is_integral(T))                      \
      return __sarek_reduce(mask, value, [](T a, T b) { return result; }); \
    else                                                                   \
      return T(T(-1) < 0 ? __sarek_warp_reduce_##with_sign(mask, value)    \
                         : __sarek_warp_reduce_##name(mask, value));       \
  }
SAREK_REDUCE(add, add, a + b);
SAREK_REDUCE(min, signed_min, min(a, b));
SAREK_REDUCE(max, signed_max, max(a, b));
SAREK_REDUCE(and, and, a& b);
SAREK_REDUCE(or, or, a | b);
SAREK_REDUCE(xor, xor, a ^ b);

__device__ unsigned __sarek_warp_match(unsigned, unsigned);
template <typename T>
__device__ unsigned __match_any_sync(unsigned mask, T value) {
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof value);
  const unsigned equals = __sarek_warp_match(mask, bits);
  if constexpr (sizeof value > 4) return equals & __sarek_warp_match(mask, bits >> 32);
  return equals;
}
template <typename T>
__device__ unsigned __match_all_sync(unsigned mask, T value, int* all_match) {
  *all_match = __match_any_sync(mask, value) == __ballot_sync(mask, true);
  return *all_match ? mask : 0;
}

// Every thread clears the count, since any of them may have returned.
template <int = 0>
__device__ int __syncthreads_count(int vote) {
  __shared__ unsigned votes;
  __syncthreads();
  atomicExch(&votes, 0U);
  __syncthreads();
  if (vote) atomicAdd(&votes, 1U);
  __syncthreads();
  return votes;
}
template <int = 0>
__device__ int __syncthreads_or(int vote) {
  return __syncthreads_count(vote) != 0;
}
template <int = 0>
__device__ int __syncthreads_and(int vote) {
  return __syncthreads_count(!vote) == 0;
}
