// The activation as the projection's epilogue. Each row needs all heads, so attention stays apart.
#include "../paged.cu"

__global__ void project_and_activate(const signed char* __restrict__ weights, const half* __restrict__ scales,
                                     const float* __restrict__ x, half* __restrict__ y, int rows, int width) {
  const int lane = threadIdx.x % 32, row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (row >= rows) return;
  float sum = 0;
  for (int block = 0; block < width / 32; ++block)
    sum += __half2float(scales[row * (width / 32) + block]) * weights[row * width + 32 * block + lane] * x[32 * block + lane];
  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum / (1 + expf(-sum));
}
