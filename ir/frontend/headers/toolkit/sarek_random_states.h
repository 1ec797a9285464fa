// The states of cuRAND's generators for kernels, in C and C++.
#pragma once
#include <vector_types.h>

// What the Box-Muller transform has left over.
#define SAREK_SPARE_NORMALS                  \
  int boxmuller_flag, boxmuller_flag_double; \
  float boxmuller_extra;                     \
  double boxmuller_extra_double

typedef struct curandStateXORWOW {
  unsigned d, v[5];
  SAREK_SPARE_NORMALS;
} curandStateXORWOW_t, curandState_t, curandState;

typedef struct curandStatePhilox4_32_10 {
  uint4 ctr, output;
  uint2 key;
  unsigned __next;  // Among the four of the output.
  SAREK_SPARE_NORMALS;
} curandStatePhilox4_32_10_t;

typedef struct curandStateMRG32k3a {
  unsigned s1[3], s2[3];
  SAREK_SPARE_NORMALS;
} curandStateMRG32k3a_t;

#define SAREK_SOBOL_STATE(name, Word)         \
  typedef struct name {                       \
    Word i, x, c;                             \
    Word direction_vectors[8 * sizeof(Word)]; \
  } name##_t
SAREK_SOBOL_STATE(curandStateSobol32, unsigned);
SAREK_SOBOL_STATE(curandStateScrambledSobol32, unsigned);
SAREK_SOBOL_STATE(curandStateSobol64, unsigned long long);
SAREK_SOBOL_STATE(curandStateScrambledSobol64, unsigned long long);
