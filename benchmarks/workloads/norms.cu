// A residual, a layer norm and a softmax over rows. Each row has one warp.

template <typename Op>
__device__ float across_warp(float x, Op op) {
  for (int step = 16; step > 0; step /= 2) x = op(x, __shfl_xor_sync(~0u, x, step));
  return x;
}
__device__ float warp_sum(float x) { return across_warp(x, [](float a, float b) { return a + b; }); }

#define EACH_COLUMN for (int j = threadIdx.x % 32; j < width; j += 32)
#define ROW ((blockIdx.x * blockDim.x + threadIdx.x) / 32)

__global__ void residual(const float* x, const float* skip, float* out, int rows, int width) {
  const int row = ROW;
  if (row >= rows) return;
  EACH_COLUMN out[row * width + j] = x[row * width + j] + skip[row * width + j];
}

__global__ void layer_norm(const float* x, const float* gain, float* out, int rows, int width) {
  const int row = ROW;
  if (row >= rows) return;
  x += row * width;
  float sum = 0, squares = 0;
  EACH_COLUMN sum += x[j];
  const float mean = warp_sum(sum) / width;
  EACH_COLUMN squares += (x[j] - mean) * (x[j] - mean);
  const float scale = rsqrtf(warp_sum(squares) / width + 1e-5f);
  EACH_COLUMN out[row * width + j] = (x[j] - mean) * scale * gain[j];
}

__global__ void softmax(const float* x, float* out, int rows, int width) {
  const int row = ROW;
  if (row >= rows) return;
  x += row * width, out += row * width;
  float top = -INFINITY, total = 0;
  EACH_COLUMN top = fmaxf(top, x[j]);
  top = across_warp(top, [](float a, float b) { return fmaxf(a, b); });
  EACH_COLUMN total += out[j] = expf(x[j] - top);
  const float share = 1 / warp_sum(total);
  EACH_COLUMN out[j] *= share;
}
