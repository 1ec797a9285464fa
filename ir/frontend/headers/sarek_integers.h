// The prelude's integer functions.
__device__ int __popc(unsigned), __popcll(unsigned long long), __clz(int), __clzll(long long);
__device__ int __mulhi(int, int);
__device__ unsigned __umulhi(unsigned, unsigned);
__device__ long long __mul64hi(long long, long long);
__device__ unsigned long long __umul64hi(unsigned long long, unsigned long long);
__device__ inline int __ffs(int x) { return 32 - __clz(x & -x); }
__device__ inline int __ffsll(long long x) { return 64 - __clzll(x & -x); }
__device__ unsigned __brev(unsigned), __byte_perm(unsigned, unsigned, unsigned);
__device__ unsigned long long __brevll(unsigned long long);
__device__ unsigned __funnelshift_l(unsigned, unsigned, unsigned),
    __funnelshift_lc(unsigned, unsigned, unsigned);
__device__ unsigned __funnelshift_r(unsigned, unsigned, unsigned),
    __funnelshift_rc(unsigned, unsigned, unsigned);
__device__ unsigned short __nv_bswap16(unsigned short);
__device__ unsigned __nv_bswap32(unsigned), __fns(unsigned, unsigned, int);
__device__ unsigned long long __nv_bswap64(unsigned long long);
__device__ int __hadd(int, int), __rhadd(int, int);
__device__ unsigned __uhadd(unsigned, unsigned), __urhadd(unsigned, unsigned);

#define SAREK_DOT_PRODUCT(name, Word, A, B)                             \
  __device__ Word name(Word, Word, Word);                               \
  template <typename W = Word>                                          \
  __device__ Word name(A a, B b, Word c) {                              \
    return name(__builtin_bit_cast(W, a), __builtin_bit_cast(W, b), c); \
  }
SAREK_DOT_PRODUCT(__dp4a, int, char4, char4);
SAREK_DOT_PRODUCT(__dp4a, unsigned, uchar4, uchar4);
SAREK_DOT_PRODUCT(__dp2a_lo, int, short2, char4);
SAREK_DOT_PRODUCT(__dp2a_lo, unsigned, ushort2, uchar4);
SAREK_DOT_PRODUCT(__dp2a_hi, int, short2, char4);
SAREK_DOT_PRODUCT(__dp2a_hi, unsigned, ushort2, uchar4);

#define SAREK_SIGNS(name, lanes) \
  name##s##lanes(unsigned, unsigned), name##u##lanes(unsigned, unsigned)
#define SAREK_ORDERS(name, lanes)                                                               \
  name##eq##lanes(unsigned, unsigned), name##ne##lanes(unsigned, unsigned),                     \
      SAREK_SIGNS(name##lt, lanes), SAREK_SIGNS(name##le, lanes), SAREK_SIGNS(name##gt, lanes), \
      SAREK_SIGNS(name##ge, lanes)
#define SAREK_PACKED(n)                                                                      \
  __device__ unsigned __vabs##n(unsigned), __vabsss##n(unsigned), __vneg##n(unsigned),       \
      __vnegss##n(unsigned);                                                                 \
  __device__ unsigned __vadd##n(unsigned, unsigned), __vsub##n(unsigned, unsigned),          \
      __vhaddu##n(unsigned, unsigned), SAREK_SIGNS(__vadd, s##n), SAREK_SIGNS(__vsub, s##n), \
      SAREK_SIGNS(__vmax, n), SAREK_SIGNS(__vmin, n), SAREK_SIGNS(__vavg, n),                \
      SAREK_SIGNS(__vabsdiff, n), SAREK_SIGNS(__vsad, n), SAREK_ORDERS(__vcmp, n),           \
      SAREK_ORDERS(__vset, n);
SAREK_PACKED(2);
SAREK_PACKED(4);

#define SAREK_OF_THREE(name)                                                                  \
  __device__ int name##_s32(int, int, int), name##_s32_relu(int, int, int);                   \
  __device__ unsigned name##_u32(unsigned, unsigned, unsigned),                               \
      name##_s16x2(unsigned, unsigned, unsigned), name##_u16x2(unsigned, unsigned, unsigned), \
      name##_s16x2_relu(unsigned, unsigned, unsigned);
#define SAREK_EXTREMES(name)                                                          \
  SAREK_OF_THREE(__vi##name##3);                                                      \
  SAREK_OF_THREE(__viadd##name);                                                      \
  __device__ int __vi##name##_s32_relu(int, int), __vib##name##_s32(int, int, bool*); \
  __device__ unsigned __vi##name##_s16x2_relu(unsigned, unsigned),                    \
      __vib##name##_u32(unsigned, unsigned, bool*),                                   \
      __vib##name##_s16x2(unsigned, unsigned, bool*, bool*),                          \
      __vib##name##_u16x2(unsigned, unsigned, bool*, bool*);
SAREK_EXTREMES(max);
SAREK_EXTREMES(min);

__device__ inline unsigned __sad(int a, int b, unsigned c) { return c + max(a, b) - min(a, b); }
__device__ inline unsigned __usad(unsigned a, unsigned b, unsigned c) {
  return c + max(a, b) - min(a, b);
}
__device__ inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
__device__ inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
__device__ inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
__device__ inline unsigned __umul24(unsigned a, unsigned b) {
  return (a & 0xffffff) * (b & 0xffffff);
}
__device__ inline long long llmin(long long a, long long b) { return min(a, b); }
__device__ inline long long llmax(long long a, long long b) { return max(a, b); }
__device__ inline unsigned long long ullmin(unsigned long long a, unsigned long long b) {
  return min(a, b);
}
__device__ inline unsigned long long ullmax(unsigned long long a, unsigned long long b) {
  return max(a, b);
}
