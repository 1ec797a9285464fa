// The residual, the layer norm and the softmax in one kernel. A row of up to 1,024 stays in its warp's registers.
#include "../norms.cu"

#define EACH_KEPT _Pragma("unroll") for (int k = 0, j = threadIdx.x % 32; k < 32; ++k, j += 32) if (j < width)

__global__ void norms(const float* __restrict__ x, const float* __restrict__ skip, const float* __restrict__ gain,
                      float* __restrict__ out, int rows, int width) {
  const int row = ROW;
  if (row >= rows) return;
  float kept[32] = {}, sum = 0, squares = 0, top = -INFINITY, total = 0;
  EACH_KEPT kept[k] = x[row * width + j] + skip[row * width + j];
  EACH_KEPT sum += kept[k];
  const float mean = warp_sum(sum) / width;
  EACH_KEPT squares += (kept[k] - mean) * (kept[k] - mean);
  const float scale = rsqrtf(warp_sum(squares) / width + 1e-5f);
  EACH_KEPT top = fmaxf(top, kept[k] = (kept[k] - mean) * scale * gain[j]);
  top = across_warp(top, [](float a, float b) { return fmaxf(a, b); });
  EACH_KEPT total += kept[k] = expf(kept[k] - top);
  const float share = 1 / warp_sum(total);
  EACH_KEPT out[row * width + j] = kept[k] * share;
}
