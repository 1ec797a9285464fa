#include <cuda_fp16.h>

struct Affine {
  float* to;
  signed char scale;
  double shift;
};

__constant__ int primes[4] = {2, 3, 5, 7};

__device__ int collatz_steps(int n) {
  for (int steps = 0;; ++steps) {
    if (n == 1) return steps;
    n = n % 2 == 0 ? n >> 1 : 3 * n + 1;
  }
}

__global__ void flow(int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int sum = 0;
#pragma unroll 2
  for (int j = 0; j < 9; ++j) {
    if (j == i) continue;
    if (j > i + 2) break;
    sum += j;
  }
  switch (i & 3) {
    case 0: sum += 100;
    case 1: sum += 1000; break;
    default: sum = -sum;
  }
  out[i] = sum * 100 + collatz_steps(i + 1);
}

__global__ void __launch_bounds__(64) together(const int* __restrict__ in, int* out) {
  __shared__ int sums[2];
  extern __shared__ int mirror[];
  int value = in[threadIdx.x % 8] + threadIdx.x;
  mirror[threadIdx.x] = value;
  int odd = __popc(__ballot_sync(~0u, threadIdx.x % 3 == 0));
  for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0u, value, step);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
  __syncthreads();
  atomicAdd(&out[1], odd);
  atomicMax(&out[2], mirror[63 - threadIdx.x]);
  __threadfence();
  if (threadIdx.x == 0) {
    out[0] = sums[0] + sums[1];
    atomicCAS(&out[3], 0, mirror[63]);
  }
}

__global__ void numbers(Affine map, const __half* halves, unsigned long long wide, bool negate) {
  int i = threadIdx.x;
  float own[4];
  for (int j = 0; j < 4; ++j) own[(j + i) % 4] = primes[j];
  float x = fmaf(own[0], map.scale, __half2float(halves[i])) + sqrtf(i * i) + (wide >> 62);
  assert(x == x);
  map.to[i] = (negate ? -x : x) + map.shift;
}
