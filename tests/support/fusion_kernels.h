#pragma once

namespace sarek::test {

// Producers and consumers in the shapes that the rules must take or refuse.
inline constexpr const char* kFusionKernels = R"(
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define KERNEL extern "C" __global__ void
KERNEL mul(const float* a, const float* b, float* out, int n) { if (ID < n) out[ID] = a[ID] * b[ID]; }
KERNEL add(const float* a, const float* b, float* out, int n) { if (ID >= n) return; out[ID] = a[ID] + b[ID]; }
KERNEL scale(const float* x, float* out, float by, int n) { if (ID < n) out[ID] = by * x[ID]; }
KERNEL strided(const float* x, float* out, int from_step, int from, int to_step, int to, int n) {
  if (ID < n) out[to_step * ID + to] = x[from_step * ID + from] + 1;
}
KERNEL looped(const float* x, float* out, int n) {
  for (int i = ID; i < n; i += gridDim.x * blockDim.x) out[i] = x[i] - 2;
}
KERNEL pairs(const float* x, float* out, int n) {
  float* own = out + 2 * ID;
  if (2 * ID < n) own[0] = x[2 * ID] * 3;
  if (2 * ID + 1 < n) own[1] = -x[2 * ID + 1];
}
KERNEL thirds(const float* x, float* out, int n) { if (ID < n && ID % 3 != 1) out[ID] = x[ID] + ID; }
KERNEL positives(const float* x, float* out, int n) { if (ID < n && x[ID] > 0) out[ID] = x[ID] / 2; }
KERNEL twice(const float* x, float* out, int n) { if (ID < n) { float v = x[ID]; out[ID] = 7; if (ID & 1) out[ID] = v; } }
KERNEL placed(const float* x, float* out, int n) {
  if (ID < n) out[ID] = x[ID] + threadIdx.x + 100 * blockIdx.x + 1e4f * blockDim.x + gridDim.x * gridDim.y;
}
KERNEL as_bits(const int* x, int* out, int n) { if (ID < n) out[ID] = x[ID] ^ 0x1f0; }
KERNEL low_bytes(const unsigned char* x, float* out, int n) { if (ID < n) out[ID] = x[ID]; }
KERNEL both(const float* x, float* first, float* second, int few, int n) {
  float v = ID < n ? x[ID] : 0;
  if (ID < n) first[ID] = v + 5;
  if (ID < few) second[ID] = -v;
}
KERNEL crossed(const float* x, float* first, float* second, int n) {
  if (ID < n) { first[ID] = x[ID]; second[n - 1 - ID] = 2 * x[ID]; }
}
KERNEL lagged(const float* x, float* first, float* second, int n) {
  if (2 * ID + 1 >= n) return;
  for (int j = 0; j < 2; ++j) first[2 * ID + j] = x[2 * ID + j];
  for (int j = 0; j < 2; ++j) second[2 * ID + j] = j;
}
KERNEL mirrored(const float* x, float* out, int n) {
  __shared__ float tile[256];
  tile[threadIdx.x] = ID < n ? x[ID] : 0;
  __syncthreads();
  if (ID < n) out[ID] = tile[blockDim.x - 1 - threadIdx.x];
}
KERNEL reread(const float* x, float* out, float* next, int n) {
  out[ID] = x[ID];
  __syncthreads();
  next[ID] = out[ID ^ 1];
}
KERNEL row_sums(const float* x, float* out, int rows, int columns) {
  __shared__ float part[256];
  int tid = threadIdx.x, row = blockIdx.x * 8 + tid / 32;
  part[tid] = 0;
  for (int j = tid % 32; row < rows && j < columns; j += 32) part[tid] += x[row * columns + j];
  for (int step = 16; step > 0; step /= 2) {
    __syncthreads();
    if (tid % 32 < step) part[tid] += part[tid + step];
  }
  if (tid % 32 == 0 && row < rows) out[row] = part[tid];
}
KERNEL transposed(const float* x, float* out, int width, int height) {
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (ID < width && row < height) out[ID * height + row] = x[row * width + ID];
}
KERNEL gathered(const float* x, const float* from, float* out, int n) {
  if (ID < n) out[ID] = x[(int)(fabsf(from[ID]) * 50) % n];
}
KERNEL counted(const float* x, int* bins, int n) { if (ID < n) atomicAdd(&bins[x[ID] > 0], 1); }
KERNEL fenced(const float* x, float* out, int n) { if (ID < n) out[ID] = x[ID]; __threadfence(); }
KERNEL leaky(const float* x, float* out, int n) {
  if (ID >= n) return;
  if (x[ID] > 0.5f) { out[ID] = 1; return; }
  if (x[ID] > 0) out[ID] = x[ID]; else out[ID] = x[ID] / 8;
}
KERNEL rectified(const float* x, float* out, int n) { if (ID < n && x[ID] < 0) out[ID] = 0; }
KERNEL either(const float* x, float* a, float* b, int n) { if (ID < n) (ID & 1 ? a : b)[ID] = x[ID]; }
KERNEL smoothed(const float* x, float* out, int n) { if (ID < n) out[ID] = x[max(ID - 1, 0)] + x[ID] + x[min(ID + 1, n - 1)]; }
KERNEL swapped(const float* x, float* out, int n) { if (ID < n) out[ID] = x[ID ^ 1]; }
)";

}  // namespace sarek::test
