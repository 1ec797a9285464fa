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
__device__ int __hadd(int, int), __rhadd(int, int), __dp4a(int, int, int);
__device__ unsigned __dp4a(unsigned, unsigned, unsigned);
template <int = 0>
__device__ int __dp4a(char4 a, char4 b, int c) {
  return __dp4a(__builtin_bit_cast(int, a), __builtin_bit_cast(int, b), c);
}
template <int = 0>
__device__ unsigned __dp4a(uchar4 a, uchar4 b, unsigned c) {
  return __dp4a(__builtin_bit_cast(unsigned, a), __builtin_bit_cast(unsigned, b), c);
}
#define SAREK_PACKED(name) \
  __device__ unsigned name##2(unsigned, unsigned), name##4(unsigned, unsigned);
SAREK_PACKED(__vadd);
SAREK_PACKED(__vsub);
SAREK_PACKED(__vaddss);
SAREK_PACKED(__vaddus);
SAREK_PACKED(__vsubss);
SAREK_PACKED(__vsubus);
SAREK_PACKED(__vcmpeq);
SAREK_PACKED(__vcmpne);
SAREK_PACKED(__vmaxs);
SAREK_PACKED(__vmaxu);
SAREK_PACKED(__vmins);
SAREK_PACKED(__vminu);
SAREK_PACKED(__vabsdiffu);
SAREK_PACKED(__vavgu);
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
