// OpenCL's work-item, sub-group and work-group functions: a part of sarek_library.h.

#define SAREK_ID(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
SAREK_DEFINE(size_t, get_global_linear_id)(void) {
  return (SAREK_ID(2) * get_global_size(1) + SAREK_ID(1)) * get_global_size(0) + SAREK_ID(0);
}

// A sub-group is a warp, or the part of one that the kernel asks for. The last of a group may be
// smaller.
uint __sarek_thread_rank(void), __sarek_sub_group_width(void), __sarek_warp_ballot(uint, bool);
uint __sarek_warp_shuffle(uint, uint, uint, uint);
void __sarek_warp_sync(uint);
__local uint* __sarek_scratch(void);
#define SAREK_THREADS (uint)(get_local_size(0) * get_local_size(1) * get_local_size(2))
#define SAREK_WIDTH __sarek_sub_group_width()
#define SAREK_LANES (~0u >> (32 - SAREK_WIDTH) << (__sarek_thread_rank() & (32 - SAREK_WIDTH)))
SAREK_DEFINE(uint, get_sub_group_id)(void) { return __sarek_thread_rank() / SAREK_WIDTH; }
SAREK_DEFINE(uint, get_sub_group_local_id)(void) { return __sarek_thread_rank() % SAREK_WIDTH; }
SAREK_DEFINE(uint, get_max_sub_group_size)(void) { return min(SAREK_THREADS, SAREK_WIDTH); }
SAREK_DEFINE(uint, get_sub_group_size)(void) {
  return min(SAREK_THREADS - __sarek_get_sub_group_id() * SAREK_WIDTH, SAREK_WIDTH);
}
SAREK_DEFINE(uint, get_num_sub_groups)(void) {
  return (SAREK_THREADS + SAREK_WIDTH - 1) / SAREK_WIDTH;
}
SAREK_DEFINE(uint, get_enqueued_num_sub_groups)(void) { return __sarek_get_num_sub_groups(); }
SAREK_DEFINE(void, sub_group_barrier)(uint flags) { __sarek_warp_sync(SAREK_LANES); }
#if __OPENCL_C_VERSION__ >= 200
SAREK_DEFINE(void, sub_group_barrier)(uint flags, uint scope) {
  if (scope != memory_scope_sub_group) atomic_work_item_fence(flags, memory_order_release, scope);
  __sarek_warp_sync(SAREK_LANES);
  if (scope != memory_scope_sub_group) atomic_work_item_fence(flags, memory_order_acquire, scope);
}
#endif
SAREK_DEFINE(int, sub_group_any)(int vote) { return __sarek_warp_ballot(SAREK_LANES, vote) != 0; }
SAREK_DEFINE(int, sub_group_all)(int vote) { return __sarek_warp_ballot(SAREK_LANES, !vote) == 0; }

SAREK_DEFINE(uint, fetch)(uint x, uint lane) {
  return __sarek_warp_shuffle(SAREK_LANES, x, lane, SAREK_WIDTH);
}
SAREK_DEFINE(uchar, fetch)(uchar x, uint lane) { return __sarek_fetch((uint)x, lane); }
SAREK_DEFINE(ushort, fetch)(ushort x, uint lane) { return __sarek_fetch((uint)x, lane); }
SAREK_DEFINE(ulong, fetch)(ulong x, uint lane) {
  return upsample(__sarek_fetch((uint)(x >> 32), lane), __sarek_fetch((uint)x, lane));
}

#define SAREK_COLLECTIVE(T, name, OP, identity)                                        \
  SAREK_DEFINE(T, sub_group_scan_inclusive_##name)(T x) {                              \
    for (uint step = 1; step < SAREK_WIDTH; step *= 2) {                               \
      const T earlier = __sarek_sub_group_shuffle_up(x, step);                         \
      x = __sarek_get_sub_group_local_id() >= step ? OP(earlier, x) : x;               \
    }                                                                                  \
    return x;                                                                          \
  }                                                                                    \
  SAREK_DEFINE(T, sub_group_scan_exclusive_##name)(T x) {                              \
    x = __sarek_sub_group_shuffle_up(__sarek_sub_group_scan_inclusive_##name(x), 1);   \
    return __sarek_get_sub_group_local_id() == 0 ? identity : x;                       \
  }                                                                                    \
  SAREK_DEFINE(T, sub_group_reduce_##name)(T x) {                                      \
    return __sarek_sub_group_shuffle(__sarek_sub_group_scan_inclusive_##name(x),       \
                                     __sarek_get_sub_group_size() - 1);                \
  }                                                                                    \
  /* Combines `start` with the totals of the first `count` sub-groups. */              \
  SAREK_DEFINE(T, gather_##name)(T x, T start, uint count) {                           \
    __local T* const totals = (__local T*)__sarek_scratch();                           \
    x = __sarek_sub_group_reduce_##name(x);                                            \
    if (__sarek_get_sub_group_local_id() == 0) totals[__sarek_get_sub_group_id()] = x; \
    barrier(CLK_LOCAL_MEM_FENCE);                                                      \
    for (uint i = 0; i < count; ++i) start = OP(start, totals[i]);                     \
    barrier(CLK_LOCAL_MEM_FENCE);                                                      \
    return start;                                                                      \
  }                                                                                    \
  SAREK_DEFINE(T, work_group_reduce_##name)(T x) {                                     \
    return __sarek_gather_##name(x, (T)identity, __sarek_get_num_sub_groups());        \
  }                                                                                    \
  SAREK_DEFINE(T, work_group_scan_inclusive_##name)(T x) {                             \
    return __sarek_gather_##name(x, __sarek_sub_group_scan_inclusive_##name(x),        \
                                 __sarek_get_sub_group_id());                          \
  }                                                                                    \
  SAREK_DEFINE(T, work_group_scan_exclusive_##name)(T x) {                             \
    return __sarek_gather_##name(x, __sarek_sub_group_scan_exclusive_##name(x),        \
                                 __sarek_get_sub_group_id());                          \
  }

#define SAREK_SUM(a, b) (a + b)
#define SAREK_SHUFFLES(T, U)                                           \
  SAREK_DEFINE(T, sub_group_shuffle)(T x, uint lane) {                 \
    return SAREK_AS(T, __sarek_fetch(SAREK_AS(U, x), lane));           \
  }                                                                    \
  SAREK_DEFINE(T, sub_group_broadcast)(T x, uint lane) {               \
    return __sarek_sub_group_shuffle(x, lane);                         \
  }                                                                    \
  SAREK_DEFINE(T, intel_sub_group_shuffle)(T x, uint lane) {           \
    return __sarek_sub_group_shuffle(x, lane);                         \
  }                                                                    \
  SAREK_DEFINE(T, sub_group_shuffle_xor)(T x, uint bits) {             \
    return __sarek_sub_group_shuffle(x, __sarek_thread_rank() ^ bits); \
  }                                                                    \
  SAREK_DEFINE(T, intel_sub_group_shuffle_xor)(T x, uint bits) {       \
    return __sarek_sub_group_shuffle_xor(x, bits);                     \
  }                                                                    \
  SAREK_DEFINE(T, sub_group_shuffle_up)(T x, uint by) {                \
    return __sarek_sub_group_shuffle(x, __sarek_thread_rank() - by);   \
  }                                                                    \
  SAREK_DEFINE(T, sub_group_shuffle_down)(T x, uint by) {              \
    return __sarek_sub_group_shuffle(x, __sarek_thread_rank() + by);   \
  }
SAREK_SHUFFLES(char, uchar);
SAREK_SHUFFLES(uchar, uchar);
SAREK_SHUFFLES(short, ushort);
SAREK_SHUFFLES(ushort, ushort);
#define SAREK_COLLECTIVES(T, U, LOW, HIGH)                                               \
  SAREK_SHUFFLES(T, U);                                                                  \
  SAREK_DEFINE(T, work_group_broadcast)(T x, size_t i, size_t j, size_t k) {             \
    __local T* const cell = (__local T*)__sarek_scratch();                               \
    if (get_local_id(0) == i && get_local_id(1) == j && get_local_id(2) == k) *cell = x; \
    barrier(CLK_LOCAL_MEM_FENCE);                                                        \
    x = *cell;                                                                           \
    barrier(CLK_LOCAL_MEM_FENCE);                                                        \
    return x;                                                                            \
  }                                                                                      \
  SAREK_DEFINE(T, work_group_broadcast)(T x, size_t i, size_t j) {                       \
    return __sarek_work_group_broadcast(x, i, j, 0);                                     \
  }                                                                                      \
  SAREK_DEFINE(T, work_group_broadcast)(T x, size_t i) {                                 \
    return __sarek_work_group_broadcast(x, i, 0, 0);                                     \
  }                                                                                      \
  SAREK_COLLECTIVE(T, add, SAREK_SUM, 0);                                                \
  SAREK_COLLECTIVE(T, min, min, HIGH);                                                   \
  SAREK_COLLECTIVE(T, max, max, LOW);
SAREK_COLLECTIVES(int, uint, INT_MIN, INT_MAX);
SAREK_COLLECTIVES(uint, uint, 0, UINT_MAX);
SAREK_COLLECTIVES(long, ulong, LONG_MIN, LONG_MAX);
SAREK_COLLECTIVES(ulong, ulong, 0, ULONG_MAX);
SAREK_COLLECTIVES(half, ushort, (half)-INFINITY, (half)INFINITY);
SAREK_COLLECTIVES(float, uint, -INFINITY, INFINITY);
SAREK_COLLECTIVES(double, ulong, -INFINITY, INFINITY);
SAREK_DEFINE(int, work_group_any)(int vote) {
  return __sarek_work_group_reduce_max((int)(vote != 0));
}
SAREK_DEFINE(int, work_group_all)(int vote) {
  return __sarek_work_group_reduce_min((int)(vote != 0));
}

// Those that only some lanes of a sub-group need call.
uint __sarek_warp_active(void);
#define SAREK_FIRST_LANE (__sarek_thread_rank() & (32 - SAREK_WIDTH))
#define SAREK_ACTIVE (__sarek_warp_active() & SAREK_LANES)
#define SAREK_OWN_BIT (1u << __sarek_get_sub_group_local_id())
#define SAREK_ALL_BITS (~0u >> (32 - __sarek_get_sub_group_size()))

SAREK_DEFINE(uint, sub_group_ballot)(int vote) {
  return __sarek_warp_ballot(SAREK_ACTIVE, vote) >> SAREK_FIRST_LANE;
}
SAREK_DEFINE(int, sub_group_non_uniform_any)(int vote) {
  return __sarek_sub_group_ballot(vote) != 0;
}
SAREK_DEFINE(int, sub_group_non_uniform_all)(int vote) {
  return __sarek_sub_group_ballot(vote == 0) == 0;
}
SAREK_DEFINE(int, sub_group_elect)(void) {
  return (__sarek_sub_group_ballot(1) & (SAREK_OWN_BIT - 1)) == 0;
}
SAREK_DEFINE(uint, get_sub_group_eq_mask)(void) { return SAREK_OWN_BIT; }
SAREK_DEFINE(uint, get_sub_group_lt_mask)(void) { return SAREK_OWN_BIT - 1; }
SAREK_DEFINE(uint, get_sub_group_le_mask)(void) { return 2 * SAREK_OWN_BIT - 1; }
SAREK_DEFINE(uint, get_sub_group_ge_mask)(void) { return SAREK_ALL_BITS & ~(SAREK_OWN_BIT - 1); }
SAREK_DEFINE(uint, get_sub_group_gt_mask)(void) {
  return SAREK_ALL_BITS & ~(2 * SAREK_OWN_BIT - 1);
}
SAREK_DEFINE(int, sub_group_inverse_ballot)(uint bits) { return (bits & SAREK_OWN_BIT) != 0; }
SAREK_DEFINE(int, sub_group_ballot_bit_extract)(uint bits, uint at) {
  return at < 32 && (bits >> at & 1);
}
SAREK_DEFINE(uint, sub_group_ballot_bit_count)(uint bits) {
  return popcount(bits & SAREK_ALL_BITS);
}
SAREK_DEFINE(uint, sub_group_ballot_inclusive_scan)(uint bits) {
  return popcount(bits & (2 * SAREK_OWN_BIT - 1));
}
SAREK_DEFINE(uint, sub_group_ballot_exclusive_scan)(uint bits) {
  return popcount(bits & (SAREK_OWN_BIT - 1));
}
SAREK_DEFINE(uint, sub_group_ballot_find_lsb)(uint bits) { return 31 - clz(bits & -bits); }
SAREK_DEFINE(uint, sub_group_ballot_find_msb)(uint bits) { return 31 - clz(bits & SAREK_ALL_BITS); }

// `lane` is of the warp.
SAREK_DEFINE(ulong, fetch_among)(uint lanes, ulong x, uint lane, bool is_wide) {
  const uint low = __sarek_warp_shuffle(lanes, (uint)x, lane, 32);
  return is_wide ? upsample(__sarek_warp_shuffle(lanes, (uint)(x >> 32), lane, 32), low) : low;
}
#define SAREK_FETCH(T, U, lanes, x, lane) \
  SAREK_AS(T, (U)__sarek_fetch_among(lanes, SAREK_AS(U, x), lane, sizeof(T) == 8))

// vector_builtins.cc numbers `op` and `which`.
#define SAREK_PARTIAL(T, U, LOW, HIGH)                                                   \
  SAREK_DEFINE(T, sub_group_non_uniform_broadcast)(T x, uint lane) {                     \
    return SAREK_FETCH(T, U, SAREK_ACTIVE, x, SAREK_FIRST_LANE + lane);                  \
  }                                                                                      \
  SAREK_DEFINE(T, sub_group_broadcast_first)(T x) {                                      \
    const uint lanes = SAREK_ACTIVE;                                                     \
    return SAREK_FETCH(T, U, lanes, x, 31 - clz(lanes & -lanes));                        \
  }                                                                                      \
  SAREK_DEFINE(int, sub_group_non_uniform_all_equal)(T x) {                              \
    return __sarek_sub_group_non_uniform_all(x == __sarek_sub_group_broadcast_first(x)); \
  }                                                                                      \
  SAREK_DEFINE(T, fold)(T x, uint op, uint which, uint cluster) {                        \
    const uint lanes = SAREK_ACTIVE, own = __sarek_thread_rank() % 32;                   \
    T total = op == 1   ? (T)1                                                           \
              : op == 2 ? (T)(HIGH)                                                      \
              : op == 3 ? (T)(LOW)                                                       \
              : op == 4 ? (T) - 1                                                        \
                        : (T)0;                                                          \
    for (uint rest = lanes; rest != 0; rest &= rest - 1) {                               \
      const uint lane = 31 - clz(rest & -rest);                                          \
      const T y = SAREK_FETCH(T, U, lanes, x, lane);                                     \
      const U a = SAREK_AS(U, total), b = SAREK_AS(U, y);                                \
      if (which == 0 || (which == 1   ? lane <= own                                      \
                         : which == 2 ? lane < own                                       \
                                      : (lane ^ own) < cluster))                         \
        total = op == 0   ? (T)(total + y)                                               \
                : op == 1 ? (T)(total * y)                                               \
                : op == 2 ? min(total, y)                                                \
                : op == 3 ? max(total, y)                                                \
                          : SAREK_AS(T, (U)(op == 4   ? a & b                            \
                                            : op == 5 ? a | b                            \
                                                      : a ^ b));                         \
    }                                                                                    \
    return total;                                                                        \
  }
SAREK_PARTIAL(char, uchar, CHAR_MIN, CHAR_MAX);
SAREK_PARTIAL(uchar, uchar, 0, UCHAR_MAX);
SAREK_PARTIAL(short, ushort, SHRT_MIN, SHRT_MAX);
SAREK_PARTIAL(ushort, ushort, 0, USHRT_MAX);
SAREK_PARTIAL(int, uint, INT_MIN, INT_MAX);
SAREK_PARTIAL(uint, uint, 0, UINT_MAX);
SAREK_PARTIAL(long, ulong, LONG_MIN, LONG_MAX);
SAREK_PARTIAL(ulong, ulong, 0, ULONG_MAX);
SAREK_PARTIAL(float, uint, -INFINITY, INFINITY);
#ifdef cl_khr_fp16
SAREK_PARTIAL(half, ushort, -INFINITY, INFINITY);
#endif
#ifdef cl_khr_fp64
SAREK_PARTIAL(double, ulong, -INFINITY, INFINITY);
#endif
