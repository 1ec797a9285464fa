// A token of the model in five launches a layer. A norm's scale commutes with the product, so each
// warp sums the squares on its way. The products load pairs, as matvec2 does.
#include "../llm.cu"

#define WARP (blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32)

__device__ __forceinline__ float2 pair_at(const bf16* __restrict__ row, int j) {
  return __bfloat1622float2(reinterpret_cast<const __nv_bfloat162*>(row)[j]);
}

// Two rows times the normed x.
__device__ __forceinline__ float2 normed_rows(const bf16* __restrict__ a, const bf16* __restrict__ b, const float* __restrict__ x,
                                              const bf16* __restrict__ gain, int dim, float eps) {
  float first = 0, second = 0, squares = 0;
#pragma unroll 4
  for (int j = threadIdx.x % 32; j < dim / 2; j += 32) {
    float2 own = reinterpret_cast<const float2*>(x)[j], g = pair_at(gain, j), p = pair_at(a, j), q = pair_at(b, j);
    squares += own.x * own.x + own.y * own.y;
    own.x *= g.x, own.y *= g.y;
    first += p.x * own.x + p.y * own.y;
    second += q.x * own.x + q.y * own.y;
  }
  float scale = rsqrtf(warp_sum(squares) / dim + eps);
  return {warp_sum(first) * scale, warp_sum(second) * scale};
}

// A warp has the two rows of a head that rotate together. The heads of the query come first, then those of the key and the value.
__global__ void project_heads(float* q, half* kcache, half* vcache, const float* __restrict__ x, const bf16* __restrict__ gain,
                              const bf16* __restrict__ wq, const bf16* __restrict__ wk, const bf16* __restrict__ wv, int dim,
                              int kv_dim, float eps, int pos, float theta) {
  int i = WARP % (HEAD / 2), row = WARP / (HEAD / 2) * HEAD + i, which = row < dim ? 0 : row < dim + kv_dim ? 1 : 2;
  if (which != 0) row -= dim + (which - 1) * kv_dim;
  const bf16* w = (which == 0 ? wq : which == 1 ? wk : wv) + (size_t)row * dim;
  float2 r = normed_rows(w, w + HEAD / 2 * dim, x, gain, dim, eps);
  if (threadIdx.x % 32 != 0) return;
  if (which != 2) {
    float angle = pos * powf(theta, -2.0f * i / HEAD), c = cosf(angle), s = sinf(angle);
    r = {r.x * c - r.y * s, r.y * c + r.x * s};
  }
  if (which == 0) {
    q[row] = r.x, q[row + HEAD / 2] = r.y;
  } else {
    half* cache = (which == 1 ? kcache : vcache) + pos * kv_dim;
    cache[row] = __float2half(r.x), cache[row + HEAD / 2] = __float2half(r.y);
  }
}

// A block of 256 threads for each head, and up to 256 keys. The scores stay in shared memory.
__global__ void attend(float* __restrict__ out, const float* __restrict__ q, const half* __restrict__ kcache,
                       const half* __restrict__ vcache, int pos, int kv_dim, int group) {
  __shared__ float att[256];
  int h = blockIdx.x, len = pos + 1, t = threadIdx.x, lane = t % 32, base = h / group * HEAD;
  for (int key = t / 32; key < len; key += 8) {
    float sum = 0;
    for (int i = lane; i < HEAD; i += 32) sum += q[h * HEAD + i] * __half2float(kcache[key * kv_dim + base + i]);
    sum = warp_sum(sum);
    if (lane == 0) att[key] = sum * rsqrtf((float)HEAD);
  }
  __syncthreads();
  float own = t < len ? att[t] : -FLT_MAX, top = block_max(own);
  att[t] = own = t < len ? expf(own - top) : 0.0f;
  float total = block_sum(own), sum = 0;
  if (t >= HEAD) return;
  for (int key = 0; key < len; ++key) sum += att[key] * __half2float(vcache[key * kv_dim + base + t]);
  out[h * HEAD + t] = sum / total;
}

__global__ void project_onto(float* __restrict__ x, const bf16* __restrict__ w, const float* __restrict__ in, int rows, int cols) {
  int row = WARP;
  if (row >= rows) return;
  float sum = 0;
#pragma unroll 4
  for (int j = threadIdx.x % 32; j < cols / 2; j += 32) {
    float2 a = pair_at(w + (size_t)row * cols, j), b = reinterpret_cast<const float2*>(in)[j];
    sum += a.x * b.x + a.y * b.y;
  }
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) x[row] += sum;
}

__global__ void project_gated(float* __restrict__ out, const float* __restrict__ x, const bf16* __restrict__ gain,
                              const bf16* __restrict__ gate, const bf16* __restrict__ up, int rows, int dim, float eps) {
  int row = WARP;
  if (row >= rows) return;
  float2 r = normed_rows(gate + (size_t)row * dim, up + (size_t)row * dim, x, gain, dim, eps);
  if (threadIdx.x % 32 == 0) out[row] = r.x / (1.0f + expf(-r.x)) * r.y;
}

// A warp for every two rows, of an even number.
__global__ void project_logits(float* __restrict__ logits, const float* __restrict__ x, const bf16* __restrict__ gain,
                               const bf16* __restrict__ table, int rows, int dim, float eps) {
  int row = 2 * WARP;
  if (row >= rows) return;
  float2 r = normed_rows(table + (size_t)row * dim, table + (size_t)(row + 1) * dim, x, gain, dim, eps);
  if (threadIdx.x % 32 == 0) logits[row] = r.x, logits[row + 1] = r.y;
}
