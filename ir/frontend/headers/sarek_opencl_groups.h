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
