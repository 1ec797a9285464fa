// A gated feed-forward layer, one small kernel per step. Nothing here is specific to Sarek.

// One warp per row, eight rows per block.
__global__ void matvec(const float* w, const float* x, float* y, int rows, int columns) {
  __shared__ float partial[256];
  const int lane = threadIdx.x % 32;
  const int row = blockIdx.x * 8 + threadIdx.x / 32;
  float sum = 0;
  if (row < rows) {
    for (int j = lane; j < columns; j += 32) sum += w[(size_t)row * columns + j] * x[j];
  }
  partial[threadIdx.x] = sum;
  for (int step = 16; step > 0; step /= 2) {
    __syncthreads();
    if (lane < step) partial[threadIdx.x] += partial[threadIdx.x + step];
  }
  if (lane == 0 && row < rows) y[row] = partial[threadIdx.x];
}

__global__ void add_bias(const float* x, const float* bias, float* out, int columns, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[i] + bias[i % columns];
}

__global__ void silu(const float* x, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[i] / (1 + expf(-x[i]));
}

__global__ void multiply(const float* a, const float* b, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a[i] * b[i];
}

__global__ void add(const float* a, const float* b, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  out[i] = a[i] + b[i];
}

__global__ void clamp(const float* x, float* out, float limit, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = fminf(fmaxf(x[i], -limit), limit);
}
