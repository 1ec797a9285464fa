// The parts of the IR that the other kernels lack.
#include <mma.h>

struct Pair {
  float* to;
  short by;
};
__constant__ int table[2] = {1, 2};

__global__ void roles(Pair pair, volatile int* flag, double** far) {
  extern __shared__ int spare[];
  switch (table[threadIdx.x & 1]) {
    case 1: printf("%d\n", atomicCAS(spare, 0, 1)); break;
    default: assert(*flag != 0);
  }
  __threadfence();
  float own[9] = {};
  own[*flag] = __sinf(pair.by);
  asm("add.f32 %0, %0, %0;" : "+f"(own[1]));
  **far = *pair.to = own[__ballot_sync(~0U, *flag)];
}

__global__ void matrices(const half* in, float* out) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, col_major> a;
  fragment<matrix_b, 16, 16, 16, half, row_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  load_matrix_sync(a, in, 16);
  load_matrix_sync(b, in, 16);
  mma_sync(c, a, b, c);
  store_matrix_sync(out, c, 16, mem_col_major);
}
