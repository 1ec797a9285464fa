// The benchmark's transformer, and a product whose threads keep columns 16 apart.
#include "../../../benchmarks/applications/llm.cu"

// One 64 x 64 tile of y = x * w^T for each block of 16 x 16 threads. All sizes are multiples of 64.
__global__ void product(float* y, const bf16* w, const float* x, int rows, int cols) {
  __shared__ float xs[64][64], ws[64][64];
  const int tx = threadIdx.x, ty = threadIdx.y, m0 = blockIdx.x * 64, n0 = blockIdx.y * 64;
  float sum[4][4] = {};
  for (int k = 0; k < cols; k += 64) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int r = ty + 16 * i, e = tx + 16 * j;
        xs[r][e] = x[(m0 + r) * cols + k + e];
        ws[e][r] = __bfloat162float(w[(size_t)(n0 + r) * cols + k + e]);
      }
    __syncthreads();
    for (int e = 0; e < 64; ++e)
#pragma unroll
      for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int j = 0; j < 4; ++j) sum[i][j] += xs[ty * 4 + i][e] * ws[e][tx + 16 * j];
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 4; ++i)
#pragma unroll
    for (int j = 0; j < 4; ++j) y[(m0 + ty * 4 + i) * rows + n0 + tx + 16 * j] = sum[i][j];
}
