#pragma once
#ifdef __cplusplus
extern "C++" {
#endif

// Division scales its operands, so that their squares do not overflow.
#define SAREK_COMPLEX(C, T, f)                                                          \
  typedef T##2 C;                                                                       \
  SAREK_INLINE C make_##C(T real, T imaginary) { return make_##T##2(real, imaginary); } \
  SAREK_INLINE T cuCreal##f(C z) { return z.x; }                                        \
  SAREK_INLINE T cuCimag##f(C z) { return z.y; }                                        \
  SAREK_INLINE T cuCabs##f(C z) { return hypot(z.x, z.y); }                             \
  SAREK_INLINE C cuConj##f(C z) { return make_##C(z.x, -z.y); }                         \
  SAREK_INLINE C cuCadd##f(C a, C b) { return make_##C(a.x + b.x, a.y + b.y); }         \
  SAREK_INLINE C cuCsub##f(C a, C b) { return make_##C(a.x - b.x, a.y - b.y); }         \
  SAREK_INLINE C cuCmul##f(C a, C b) {                                                  \
    return make_##C(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);                      \
  }                                                                                     \
  SAREK_INLINE C cuCfma##f(C a, C b, C c) { return cuCadd##f(cuCmul##f(a, b), c); }     \
  SAREK_INLINE C cuCdiv##f(C a, C b) {                                                  \
    const T size = fabs(b.x) + fabs(b.y);                                               \
    const C unit = {b.x / size, -b.y / size},                                           \
            top = cuCmul##f(make_##C(a.x / size, a.y / size), unit);                    \
    const T norm = unit.x * unit.x + unit.y * unit.y;                                   \
    return make_##C(top.x / norm, top.y / norm);                                        \
  }
SAREK_COMPLEX(cuFloatComplex, float, f);
SAREK_COMPLEX(cuDoubleComplex, double, );
typedef cuFloatComplex cuComplex, cufftComplex;
typedef cuDoubleComplex cufftDoubleComplex;
typedef float cufftReal;
typedef double cufftDoubleReal;
SAREK_INLINE cuComplex cuComplexDoubleToFloat(cuDoubleComplex z) {
  return make_float2((float)z.x, (float)z.y);
}
SAREK_INLINE cuDoubleComplex cuComplexFloatToDouble(cuComplex z) { return make_double2(z.x, z.y); }
SAREK_INLINE cuComplex make_cuComplex(float real, float imaginary) {
  return make_float2(real, imaginary);
}
#ifdef __cplusplus
}
#endif
