// A layer of the decoder in five launches, of which attention is the original's. Every kernel has
// eight warps in a group. A norm's scale commutes with the product, so each warp sums the squares on
// its way and no kernel starts with a barrier.

__device__ float warp_sum(float x) {
  for (int step = 16; step > 0; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}

// Two rows times the normed x.
__device__ float2 normed_pair(const float* __restrict__ a, const float* __restrict__ b, const float* __restrict__ x,
                              const float* __restrict__ gain, int n) {
  float first = 0, second = 0, squares = 0;
#pragma unroll 8
  for (int j = threadIdx.x % 32; j < n; j += 32) {
    const float own = x[j], gained = own * gain[j];
    squares += own * own, first += a[j] * gained, second += b[j] * gained;
  }
  const float inverse = 1.0f / sqrtf(warp_sum(squares) / n + 1e-5f);
  return {warp_sum(first) * inverse, warp_sum(second) * inverse};
}

// blockIdx.y picks query, key or value. A warp has the two rows that rotate together.
__global__ void project_heads(const float* __restrict__ x, const float* __restrict__ gain, const float* __restrict__ wq,
                              const float* __restrict__ wk, const float* __restrict__ wv, float* q, float* keys,
                              float* values, int position, int head_size, int n) {
  const int row = 2 * (blockIdx.x * 8 + threadIdx.x / 32), which = blockIdx.y;
  const float* w = (which == 0 ? wq : which == 1 ? wk : wv) + (size_t)row * n;
  float2 pair = normed_pair(w, w + n, x, gain, n);
  if (threadIdx.x % 32 != 0) return;
  if (which != 2) {
    const float angle = position * expf(-9.2103404f * (row % head_size) / head_size), c = cosf(angle), s = sinf(angle);
    pair = {pair.x * c - pair.y * s, pair.x * s + pair.y * c};
  }
  float* out = which == 0 ? q : (which == 1 ? keys : values) + position * n;
  out[row] = pair.x, out[row + 1] = pair.y;
}

__global__ void project_gated(const float* __restrict__ x, const float* __restrict__ gain, const float* __restrict__ wg,
                              const float* __restrict__ wu, float* __restrict__ out, int n) {
  const size_t row = blockIdx.x * 8 + threadIdx.x / 32;
  const float2 pair = normed_pair(wg + row * n, wu + row * n, x, gain, n);
  if (threadIdx.x % 32 == 0) out[row] = pair.x / (1.0f + expf(-pair.x)) * pair.y;
}

__global__ void project_onto(const float* __restrict__ w, const float* __restrict__ in, float* __restrict__ x, int columns) {
  const size_t row = blockIdx.x * 8 + threadIdx.x / 32;
  float sum = 0;
#pragma unroll 8
  for (int j = threadIdx.x % 32; j < columns; j += 32) sum += w[row * columns + j] * in[j];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) x[row] += sum;
}
