// cuRAND's generators for kernels: XORWOW, Philox, MRG32k3a and Sobol's sequences. Their integers
// and uniform numbers are NVIDIA's. Normal ones may differ in their last bits, and Poisson's are
// others.
#pragma once
#include <sarek_random_states.h>
#include <sarek_xorwow_jumps.h>

#define CURAND_KERNEL_H_
#define CURAND_2POW32_INV 0x1p-32f
#define CURAND_2POW32_INV_DOUBLE 0x1p-32

extern "C++" {

// XORWOW.

__device__ inline void __sarek_xorshift(unsigned (&v)[5]) {
  const unsigned t = v[0] ^ v[0] >> 2;
  v[0] = v[1], v[1] = v[2], v[2] = v[3], v[3] = v[4];
  v[4] ^= v[4] << 4 ^ t ^ t << 1;
}

// By `count` times 2^first steps.
__device__ inline void __sarek_jump(unsigned (&state)[5], unsigned long long count, int first) {
  unsigned v[5] = {state[0], state[1], state[2], state[3], state[4]};
  for (int k = first; count != 0; count >>= 1, ++k) {
    if (count % 2 == 0) continue;
    unsigned sum[5] = {};
    for (int word = 0; word < 5; ++word) {
      unsigned terms = __sarek_xorwow_jump(k, word);
      for (int bit = 0; bit < 32; ++bit, terms >>= 1) {
        const unsigned mask = -(terms & 1);
        sum[0] ^= v[0] & mask, sum[1] ^= v[1] & mask, sum[2] ^= v[2] & mask, sum[3] ^= v[3] & mask,
            sum[4] ^= v[4] & mask;
        __sarek_xorshift(v);
      }
    }
    memcpy(v, sum, sizeof v);
  }
  memcpy(state, v, sizeof v);
}

__device__ inline void skipahead(unsigned long long count, curandStateXORWOW* state) {
  for (unsigned left = count % 256; left != 0; --left) __sarek_xorshift(state->v);
  __sarek_jump(state->v, count / 256, 8);
  state->d += 362437 * (unsigned)count;
}
__device__ inline void skipahead_sequence(unsigned long long count, curandStateXORWOW* state) {
  __sarek_jump(state->v, count, 67);
}

__device__ inline void curand_init(unsigned long long seed, unsigned long long sequence,
                                   unsigned long long offset, curandStateXORWOW* state) {
  const unsigned a = 1099087573U * ((unsigned)seed ^ 0xaad26b49),
                 b = 2591861531U * ((unsigned)(seed >> 32) ^ 0xf7dcefdd);
  curandStateXORWOW own = {
      6615241 + a + b, {123456789 + a, 362436069 ^ a, 521288629 + b, 88675123 ^ b, 5783321 + a}};
  skipahead_sequence(sequence, &own);
  skipahead(offset, &own);
  *state = own;
}

__device__ inline unsigned curand(curandStateXORWOW* state) {
  __sarek_xorshift(state->v);
  return state->v[4] + (state->d += 362437);
}

// Philox, after Salmon and others.

__device__ inline uint4 curand_Philox4x32_10(uint4 x, uint2 key) {
#pragma unroll
  for (int round = 0; round < 10; ++round, key.x += 0x9e3779b9, key.y += 0xbb67ae85)
    x = {__umulhi(0xcd9e8d57, x.z) ^ x.y ^ key.x, 0xcd9e8d57 * x.z,
         __umulhi(0xd2511f53, x.x) ^ x.w ^ key.y, 0xd2511f53 * x.x};
  return x;
}

__device__ inline void __sarek_count_on(curandStatePhilox4_32_10* state, unsigned long long low,
                                        unsigned long long high) {
  uint4& counter = state->ctr;
  const unsigned long long sum = low + (counter.x | (unsigned long long)counter.y << 32);
  high += (counter.z | (unsigned long long)counter.w << 32) + (sum < low);
  counter = {(unsigned)sum, (unsigned)(sum >> 32), (unsigned)high, (unsigned)(high >> 32)};
  state->output = curand_Philox4x32_10(counter, state->key);
}

__device__ inline void skipahead(unsigned long long count, curandStatePhilox4_32_10* state) {
  const unsigned next = state->__next + count % 4;
  state->__next = next % 4;
  __sarek_count_on(state, count / 4 + next / 4, 0);
}
__device__ inline void skipahead_sequence(unsigned long long count,
                                          curandStatePhilox4_32_10* state) {
  __sarek_count_on(state, 0, count);
}

__device__ inline void curand_init(unsigned long long seed, unsigned long long sequence,
                                   unsigned long long offset, curandStatePhilox4_32_10* state) {
  *state = {{}, {}, {(unsigned)seed, (unsigned)(seed >> 32)}, (unsigned)(offset % 4)};
  __sarek_count_on(state, offset / 4, sequence);
}

__device__ inline unsigned curand(curandStatePhilox4_32_10* state) {
  const uint4 four = state->output;
  const unsigned at = state->__next;
  if ((state->__next = (at + 1) % 4) == 0) __sarek_count_on(state, 1, 0);
  return at == 0 ? four.x : at == 1 ? four.y : at == 2 ? four.z : four.w;
}

__device__ inline uint4 curand4(curandStatePhilox4_32_10* state) {
  const uint4 a = state->output;
  __sarek_count_on(state, 1, 0);
  const uint4 b = state->output;
  const unsigned at = state->__next;
  return at == 0   ? a
         : at == 1 ? uint4{a.y, a.z, a.w, b.x}
         : at == 2 ? uint4{a.z, a.w, b.x, b.y}
                   : uint4{a.w, b.x, b.y, b.z};
}

// L'Ecuyer's MRG32k3a: two recurrences x[n] = a x[n - 1] + b x[n - 2] - c x[n - 3].

template <unsigned long long kModulus, unsigned kA, unsigned kB, unsigned kC>
struct __sarek_recurrence {
  static __device__ unsigned times(unsigned long long x, unsigned y) { return x * y % kModulus; }
  static __device__ unsigned plus(unsigned long long x, unsigned y, unsigned z) {
    return (x + y + z) % kModulus;
  }

  static __device__ unsigned step(unsigned (&x)[3]) {
    const unsigned next = plus(times(kA, x[2]), times(kB, x[1]), times(kModulus - kC, x[0]));
    x[0] = x[1], x[1] = x[2];
    return x[2] = next;
  }

  // Of polynomials, modulo the characteristic one.
  static __device__ uint3 product(uint3 p, uint3 q) {
    const auto raised = [](uint3 r, unsigned lowest) {
      return uint3{plus(times(kModulus - kC, r.z), lowest, 0), plus(times(kB, r.z), r.x, 0),
                   plus(times(kA, r.z), r.y, 0)};
    };
    const auto with = [&](uint3 r, unsigned factor) {
      r = raised(r, times(p.x, factor));
      return uint3{r.x, plus(r.y, times(p.y, factor), 0), plus(r.z, times(p.z, factor), 0)};
    };
    return with(with(with({}, q.z), q.y), q.x);
  }

  // By `count` times 2^first steps.
  static __device__ void jump(unsigned (&x)[3], unsigned long long count, int first) {
    uint3 power = {0, 1, 0}, whole = {1, 0, 0};
    for (int k = 0; count != 0; ++k) {
      if (k >= first && count % 2 != 0) whole = product(whole, power);
      if (k >= first) count /= 2;
      power = product(power, power);
    }
    unsigned own[3] = {x[0], x[1], x[2]};
    for (int i = 0; i < 3; ++i, step(own))
      x[i] = plus(times(whole.x, own[0]), times(whole.y, own[1]), times(whole.z, own[2]));
  }
};
using __sarek_first_mrg = __sarek_recurrence<4294967087, 0, 1403580, 810728>;
using __sarek_second_mrg = __sarek_recurrence<4294944443, 527612, 0, 1370589>;

#define SAREK_MRG_JUMP(name, first)                                                   \
  __device__ inline void name(unsigned long long count, curandStateMRG32k3a* state) { \
    __sarek_first_mrg::jump(state->s1, count, first);                                 \
    __sarek_second_mrg::jump(state->s2, count, first);                                \
  }
SAREK_MRG_JUMP(skipahead, 0);
SAREK_MRG_JUMP(skipahead_subsequence, 76);
SAREK_MRG_JUMP(skipahead_sequence, 127);

__device__ inline void curand_init(unsigned long long seed, unsigned long long sequence,
                                   unsigned long long offset, curandStateMRG32k3a* state) {
  const unsigned a = seed != 0 ? (unsigned)seed ^ 0x55555555 : 1,
                 b = seed != 0 ? (unsigned)(seed >> 32) ^ 0xaaaaaaaa : 1;
  const auto first = [](unsigned x) { return __sarek_first_mrg::times(x, 12345); };
  const auto second = [](unsigned x) { return __sarek_second_mrg::times(x, 12345); };
  *state = {{first(a), first(b), first(a)}, {second(b), second(a), second(b)}};
  skipahead_subsequence(sequence, state);
  skipahead(offset, state);
}

__device__ inline double curand_MRG32k3a(curandStateMRG32k3a* state) {
  const unsigned a = __sarek_first_mrg::step(state->s1), b = __sarek_second_mrg::step(state->s2);
  return a > b ? a - b : a - b + 4294967087U;
}
__device__ inline unsigned curand(curandStateMRG32k3a* state) {
  return curand_MRG32k3a(state) * 1.000000048662;
}

// Sobol's sequences, in Gray's order.

template <typename State, typename Word = decltype(State::x)>
__device__ void skipahead(typename __sarek_same<Word>::type count, State* state) {
  state->i += count;
  state->x = state->c;
  for (Word code = state->i ^ state->i >> 1, bit = 0; code != 0; code >>= 1, ++bit) {
    if (code % 2 != 0) state->x ^= state->direction_vectors[bit];
  }
}

template <typename State, typename Word = decltype(State::x)>
__device__ void curand_init(const typename __sarek_same<Word>::type* directions,
                            typename __sarek_same<Word>::type scramble,
                            typename __sarek_same<Word>::type offset, State* state) {
  state->i = 0, state->c = scramble;
  memcpy(state->direction_vectors, directions, sizeof state->direction_vectors);
  skipahead(offset, state);
}

template <typename State, typename Word = decltype(State::x)>
__device__ void curand_init(const typename __sarek_same<Word>::type* directions,
                            typename __sarek_same<Word>::type offset, State* state) {
  curand_init(directions, 0, offset, state);
}

template <typename State, typename Word = decltype(State::x)>
__device__ Word curand(State* state) {
  const Word x = state->x;
  state->x ^= state->direction_vectors[(__ffsll(~state->i++) - 1) % (8 * sizeof(Word))];
  return x;
}

// Distributions. A uniform number is over 0, and at most 1.

__device__ inline float __sarek_uniform(unsigned x) { return x * 0x1p-32f + 0x1p-33f; }
__device__ inline float __sarek_uniform(unsigned long long x) {
  return __sarek_uniform((unsigned)(x >> 32));
}
__device__ inline double __sarek_uniform_double(unsigned x) { return x * 0x1p-32 + 0x1p-32; }
__device__ inline double __sarek_uniform_double(unsigned long long x) {
  return (x >> 11) * 0x1p-53 + 0x1p-54;
}
__device__ inline double __sarek_uniform_double(unsigned x, unsigned y) {
  return (x ^ (unsigned long long)y << 21) * 0x1p-53 + 0x1p-54;
}

template <typename State>
__device__ float curand_uniform(State* state) {
  return __sarek_uniform(curand(state));
}
template <typename State>
__device__ double curand_uniform_double(State* state) {
  return __sarek_uniform_double(curand(state));
}
__device__ inline double curand_uniform_double(curandStateXORWOW* state) {
  const unsigned first = curand(state);
  return __sarek_uniform_double(first, curand(state));
}
__device__ inline double curand_uniform_double(curandStateMRG32k3a* state) {
  return curand_MRG32k3a(state) * 2.3283065498378288e-10;
}
__device__ inline float curand_uniform(curandStateMRG32k3a* state) {
  return curand_uniform_double(state);
}

__device__ inline float4 curand_uniform4(curandStatePhilox4_32_10* state) {
  const uint4 bits = curand4(state);
  return {__sarek_uniform(bits.x), __sarek_uniform(bits.y), __sarek_uniform(bits.z),
          __sarek_uniform(bits.w)};
}
__device__ inline double2 curand_uniform2_double(curandStatePhilox4_32_10* state) {
  const uint4 bits = curand4(state);
  return {__sarek_uniform_double(bits.x, bits.y), __sarek_uniform_double(bits.z, bits.w)};
}
__device__ inline double4 curand_uniform4_double(curandStatePhilox4_32_10* state) {
  const double2 a = curand_uniform2_double(state), b = curand_uniform2_double(state);
  return {a.x, a.y, b.x, b.y};
}

__device__ inline float2 __sarek_box_muller(float u, float turn) {
  const float radius = sqrtf(-2 * logf(u)), angle = 6.2831855f * turn;
  return {radius * __sinf(angle), radius * __cosf(angle)};
}
__device__ inline double2 __sarek_box_muller(double u, double turn) {
  const double radius = sqrt(-2 * log(u));
  return {radius * sinpi(2 * turn), radius * cospi(2 * turn)};
}

template <typename State>
__device__ float2 curand_normal2(State* state) {
  const float first = curand_uniform(state);
  return __sarek_box_muller(first, curand_uniform(state));
}
template <typename State>
__device__ double2 curand_normal2_double(State* state) {
  const double first = curand_uniform_double(state);
  return __sarek_box_muller(first, curand_uniform_double(state));
}
__device__ inline double2 curand_normal2_double(curandStatePhilox4_32_10* state) {
  const double2 both = curand_uniform2_double(state);
  return __sarek_box_muller(both.x, both.y);
}
__device__ inline float4 curand_normal4(curandStatePhilox4_32_10* state) {
  const float4 all = curand_uniform4(state);
  const float2 a = __sarek_box_muller(all.x, all.y), b = __sarek_box_muller(all.z, all.w);
  return {a.x, a.y, b.x, b.y};
}

// A quasirandom number is used whole, and in its turn.
#define SAREK_NORMAL(T, suffix, f, highest)                                               \
  template <typename State, typename = decltype(State::boxmuller_flag)>                   \
  __device__ T curand_normal##suffix(State* state) {                                      \
    if ((state->boxmuller_flag##suffix ^= 1) == 0) return state->boxmuller_extra##suffix; \
    const T##2 both = curand_normal2##suffix(state);                                      \
    state->boxmuller_extra##suffix = both.y;                                              \
    return both.x;                                                                        \
  }                                                                                       \
  template <typename State, typename = decltype(State::x), int = 0>                       \
  __device__ T curand_normal##suffix(State* state) {                                      \
    return normcdfinv##f(fmin(curand_uniform##suffix(state), highest));                   \
  }                                                                                       \
  template <typename State>                                                               \
  __device__ T curand_log_normal##suffix(State* state, T mean, T deviation) {             \
    return exp(mean + deviation * curand_normal##suffix(state));                          \
  }                                                                                       \
  template <typename State>                                                               \
  __device__ T##2 curand_log_normal2##suffix(State* state, T mean, T deviation) {         \
    const T##2 both = curand_normal2##suffix(state);                                      \
    return {exp(mean + deviation * both.x), exp(mean + deviation * both.y)};              \
  }
SAREK_NORMAL(float, , f, 1 - 0x1p-24f);
SAREK_NORMAL(double, _double, , 1 - 0x1p-53);

// Inverts the distribution, outwards from its mode.
template <typename State>
__device__ unsigned curand_poisson(State* state, double mean) {
  double rest = curand_uniform_double(state), low = floor(mean), high = low;
  double below = mean > 0 ? exp(low * log(mean) - mean - lgamma(low + 1)) : 1, above = below;
  for (rest -= below; rest > 0 && below + above > 0x1p-60;) {
    if ((rest -= above *= mean / ++high) <= 0) return high;
    if ((rest -= below *= low-- / mean) <= 0) return low;
  }
  return floor(mean);
}
}
