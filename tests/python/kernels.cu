#include <cuda_bf16.h>
#include <cuda_fp16.h>

__global__ void scale(const float* x, float* y, float factor, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * factor;
}

__global__ void accumulate(const float* x, float* sum, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] += x[i];
}

template <typename T, int kStep>
__global__ void ramp(T* out, T first) {
  out[threadIdx.x] = first + T(kStep * threadIdx.x);
}

__global__ void reverse(float* x) {
  extern __shared__ float tile[];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void extents(int* out) {
  out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z;
  out[3] = blockDim.x, out[4] = blockDim.y, out[5] = blockDim.z;
}

__global__ void scalars(double* out, bool flag, signed char tiny, unsigned long long large,
                        __half half, double real, const float* optional) {
  out[0] = flag, out[1] = tiny, out[2] = large >> 32, out[3] = __half2float(half), out[4] = real;
  out[5] = optional == nullptr;
}

struct Line {
  int slope;
  double start;
};
__global__ void line(double* out, Line line) { out[threadIdx.x] = line.start + line.slope * threadIdx.x; }
__global__ void lines(double* out, const Line* all) { out[threadIdx.x] = all[threadIdx.x].start + all[threadIdx.x].slope; }

struct Job {
  const float* from;
  float* to;
  float2 affine;
};
__global__ void job(Job job) { job.to[threadIdx.x] = job.from[threadIdx.x] * job.affine.x + job.affine.y; }

__global__ void shift(float2* z, float2 by) { z[threadIdx.x].x += by.x, z[threadIdx.x].y += by.y; }

__global__ void widen(const __half* h, const __nv_bfloat16* b, float* out) {
  out[threadIdx.x] = __half2float(h[threadIdx.x]) + __bfloat162float(b[threadIdx.x]);
}

__constant__ float table[4];
__device__ int calls;
__global__ void look_up(float* out) {
  out[threadIdx.x] = table[3 - threadIdx.x];
  atomicAdd(&calls, 1);
}

// Runs until the host clears the flag, and says when it has started.
__global__ void spin(volatile int* flag, int must_hold) {
  flag[1] = 1;
  while (flag[0] != 0) {
  }
  assert(must_hold);
}

__global__ void greet() { printf("hello\n"); }
