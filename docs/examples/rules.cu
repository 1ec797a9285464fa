// The examples of docs/fusion.md. The argument names the one to run, such as `thread`.
#include <cuda_runtime.h>

#include <cstdio>
#include <string>
#include <vector>

__global__ void row_sum(const float* a, float* sum) {  // A warp for each row of 32.
  float s = a[blockIdx.x * 32 + threadIdx.x];
  for (int d = 16; d > 0; d /= 2) s += __shfl_down_sync(~0u, s, d);
  if (threadIdx.x == 0) sum[blockIdx.x] = s;
}
__global__ void relu(const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = fmaxf(x[i], 0.0f);
}

__global__ void zero_negatives(float* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (x[i] < 0) x[i] = 0;
}
__global__ void accumulate(const float* x, float* total) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  total[i] += x[i];
}

__global__ void halve(float* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] *= 0.5f;
}
__global__ void minus_first(const float* x, float* y) {  // A block for each row.
  int row = blockIdx.x * blockDim.x;
  y[row + threadIdx.x] = x[row + threadIdx.x] - x[row];
}

__global__ void square(const float* x, float* t) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  t[i] = x[i] * x[i];
}
__global__ void difference(const float* t, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i + 1 < n) y[i] = t[i + 1] - t[i];
}

__global__ void sweep(const float* u, float* v, int w) {  // Rows have w + 2 cells.
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int i = y * (w + 2) + x + 1;
  v[i] = 0.5f * (u[i - 1] + u[i + 1]);
}
__global__ void wrap(float* v, int w) {  // A thread for each row.
  int row = (blockIdx.x * blockDim.x + threadIdx.x) * (w + 2);
  v[row] = v[row + w];
  v[row + w + 1] = v[row + 1];
}

__global__ void total(const float* sum, float* out, int n) {  // One thread.
  float s = 0;
  for (int i = 0; i < n; ++i) s += sum[i];
  *out = s;
}

__global__ void smooth(const float* u, float* v, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0 && i < n - 1) v[i] = (u[i - 1] + u[i] + u[i + 1]) / 3;
}

int main(int argc, char** argv) {
  const std::string rule = argc > 1 ? argv[1] : "";
  const int n = rule == "tiling" ? 1 << 22 : 1 << 15;
  float *a, *t, *x, *y;
  const std::vector<float> ones(n, 1.0f);
  for (float** buffer : {&a, &t, &x, &y}) {
    cudaMalloc(buffer, n * sizeof(float));
    cudaMemcpy(*buffer, ones.data(), n * sizeof(float), cudaMemcpyHostToDevice);
  }

  if (rule == "epilogue") {
    row_sum<<<1024, 32>>>(a, t);
    relu<<<4, 256>>>(t, y);
  } else if (rule == "thread") {
    zero_negatives<<<4, 256>>>(x);
    accumulate<<<4, 256>>>(x, y);
  } else if (rule == "group") {
    halve<<<4, 256>>>(x);
    minus_first<<<4, 256>>>(x, y);
  } else if (rule == "prologue") {
    square<<<4, 256>>>(x, t);
    difference<<<4, 256>>>(t, y, 1024);
  } else if (rule == "boundary") {
    sweep<<<dim3(4, 4), dim3(16, 16)>>>(x, y, 64);
    wrap<<<1, 64>>>(y, 64);
  } else if (rule == "last-group") {
    row_sum<<<1024, 32>>>(a, t);
    total<<<1, 1>>>(t, y, 1024);
  } else if (rule == "horizontal") {
    halve<<<4, 256>>>(x);
    relu<<<2, 128>>>(a, y);
  } else if (rule == "tiling") {
    smooth<<<n / 256, 256>>>(x, y, n);
    smooth<<<n / 256, 256>>>(y, x, n);
  } else {
    fprintf(stderr, "usage: %s RULE\n", argv[0]);
    return 2;
  }
  const cudaError_t error = cudaDeviceSynchronize();
  if (error != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(error));
  return error != cudaSuccess;
}
