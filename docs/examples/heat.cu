// Heat spreads along a rod. An ordinary CUDA program: nothing here is specific to Sarek.
#include <cuda_runtime.h>

#include <cstdio>
#include <vector>

__global__ void curvature(const float* u, float* bend, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) bend[i] = u[max(i - 1, 0)] - 2 * u[i] + u[min(i + 1, n - 1)];
}

__global__ void scale(float* x, float by, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= by;
}

__global__ void add(float* u, const float* change, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) u[i] += change[i];
}

int main() {
  const int n = 4096;
  std::vector<float> rod(n);
  rod[n / 2] = 1;

  float *u, *bend;
  cudaMalloc(&u, n * sizeof(float));
  cudaMalloc(&bend, n * sizeof(float));
  cudaMemcpy(u, rod.data(), n * sizeof(float), cudaMemcpyHostToDevice);
  for (int step = 0; step < 100; ++step) {
    curvature<<<n / 256, 256>>>(u, bend, n);
    scale<<<n / 256, 256>>>(bend, 0.25f, n);
    add<<<n / 256, 256>>>(u, bend, n);
  }
  cudaMemcpy(rod.data(), u, n * sizeof(float), cudaMemcpyDeviceToHost);
  cudaFree(u);
  cudaFree(bend);
  printf("the middle is at %.4f\n", rod[n / 2]);
}
