// CUDA's vectors, and dim3, in C and C++.
#pragma once
#include <host_defines.h>

#ifdef __cplusplus
#define SAREK_LITERAL(name)
#else
#define SAREK_LITERAL(name) (name)
#endif
#define SAREK_VECTOR(name, attribute, members, parameters, ...) \
  typedef struct attribute name {                               \
    members;                                                    \
  } name;                                                       \
  SAREK_INLINE name make_##name parameters { return SAREK_LITERAL(name){__VA_ARGS__}; }
#define SAREK_VECTORS(name, type)                                                            \
  SAREK_VECTOR(name##1, , type x, (type x), x)                                               \
  SAREK_VECTOR(name##2, __align__(2 * sizeof(type)), type x; type y, (type x, type y), x, y) \
  SAREK_VECTOR(name##3, , type x; type y; type z, (type x, type y, type z), x, y, z)         \
  SAREK_VECTOR(name##4, __align__(sizeof(type) < 4 ? 4 * sizeof(type) : 16), type x; type y; \
               type z; type w, (type x, type y, type z, type w), x, y, z, w)
SAREK_VECTORS(char, signed char);
SAREK_VECTORS(uchar, unsigned char);
SAREK_VECTORS(short, short);
SAREK_VECTORS(ushort, unsigned short);
SAREK_VECTORS(int, int);
SAREK_VECTORS(uint, unsigned);
SAREK_VECTORS(long, long);
SAREK_VECTORS(ulong, unsigned long);
SAREK_VECTORS(longlong, long long);
SAREK_VECTORS(ulonglong, unsigned long long);
SAREK_VECTORS(float, float);
SAREK_VECTORS(double, double);

typedef struct dim3 {
  unsigned x, y, z;
#ifdef __cplusplus
  __host__ __device__ constexpr dim3(unsigned __x = 1, unsigned __y = 1, unsigned __z = 1)
      : x(__x), y(__y), z(__z) {}
  __host__ __device__ constexpr dim3(uint3 __v) : x(__v.x), y(__v.y), z(__v.z) {}
  __host__ __device__ constexpr operator uint3() const { return {x, y, z}; }
#endif
} dim3;
