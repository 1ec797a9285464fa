// A decoder's attention over a paged cache of halves, and its projection by 8-bit weights.
#include <cuda_fp16.h>

constexpr int kHead = 64, kPage = 16;

__device__ float warp_sum(float x) {
  for (int step = 16; step > 0; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}

// A group for each head, and a warp for a token at a time. Each lane has two of the head's numbers.
__global__ void attend(const half2* q, const half2* keys, const half2* values, const int* pages, float2* out, int tokens) {
  __shared__ float2 sums[8][32];
  __shared__ float totals[8];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, head = blockIdx.x;
  const float2 own = __half22float2(q[head * 32 + lane]);
  float2 sum = {0, 0};
  float total = 0;
  for (int token = warp; token < tokens; token += 8) {
    const int at = ((pages[token / kPage] * gridDim.x + head) * kPage + token % kPage) * (kHead / 2) + lane;
    const float2 key = __half22float2(keys[at]), value = __half22float2(values[at]);
    const float weight = expf(warp_sum(own.x * key.x + own.y * key.y) / 8);
    total += weight, sum.x += weight * value.x, sum.y += weight * value.y;
  }
  sums[warp][lane] = sum;
  if (lane == 0) totals[warp] = total;
  __syncthreads();
  if (warp != 0) return;
  for (int other = 1; other < 8; ++other)
    total += totals[other], sum.x += sums[other][lane].x, sum.y += sums[other][lane].y;
  out[head * 32 + lane] = {sum.x / total, sum.y / total};
}

// A warp for each row. Each 32 weights have a scale.
__global__ void project(const signed char* weights, const half* scales, const float* x, float* y, int rows, int width) {
  const int lane = threadIdx.x % 32, row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (row >= rows) return;
  float sum = 0;
  for (int block = 0; block < width / 32; ++block)
    sum += __half2float(scales[row * (width / 32) + block]) * weights[row * width + 32 * block + lane] * x[32 * block + lane];
  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum;
}

__global__ void activate(const float* x, half* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] / (1 + expf(-x[i]));
}
