// Kernels in the styles whose registers matter. registers_test.cc compiles them with NVRTC as they
// are and as Sarek emits them.
#define KERNEL extern "C" __global__ void
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL gelu(const float* x, float* out, int n) {
  for (int i = ID; i < n; i += blockDim.x * gridDim.x) {
    float v = x[i];
    out[i] = 0.5f * v * (1 + tanhf(0.79788456f * (v + 0.044715f * v * v * v)));
  }
}

KERNEL softmax(const float* __restrict__ x, float* __restrict__ out, int columns) {
  __shared__ float part[256];
  int t = threadIdx.x;
  x += (size_t)blockIdx.x * columns;
  out += (size_t)blockIdx.x * columns;
  float top = -3e38f, sum = 0;
  for (int j = t; j < columns; j += 256) top = fmaxf(top, x[j]);
  part[t] = top;
  for (int step = 128; step > 0; step /= 2) {
    __syncthreads();
    if (t < step) part[t] = fmaxf(part[t], part[t + step]);
  }
  __syncthreads();
  top = part[0];
  __syncthreads();
  for (int j = t; j < columns; j += 256) sum += expf(x[j] - top);
  part[t] = sum;
  for (int step = 128; step > 0; step /= 2) {
    __syncthreads();
    if (t < step) part[t] += part[t + step];
  }
  __syncthreads();
  for (int j = t; j < columns; j += 256) out[j] = expf(x[j] - top) / part[0];
}

// Each thread keeps 8 x 8 sums in registers.
KERNEL __launch_bounds__(256, 2) gemm(const float* __restrict__ a, const float* __restrict__ b, float* c, int n, int depth) {
  __shared__ float left[8][128], right[8][128];
  int tx = threadIdx.x % 16, ty = threadIdx.x / 16, row = blockIdx.y * 128, column = blockIdx.x * 128;
  float sums[8][8] = {}, from_a[8], from_b[8];
  for (int k0 = 0; k0 < depth; k0 += 8) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      int e = threadIdx.x + 256 * i;
      left[e % 8][e / 8] = a[(row + e / 8) * depth + k0 + e % 8];
      right[e / 128][e % 128] = b[(k0 + e / 128) * n + column + e % 128];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 8; ++k) {
#pragma unroll
      for (int i = 0; i < 8; ++i) from_a[i] = left[k][ty * 8 + i], from_b[i] = right[k][tx * 8 + i];
#pragma unroll
      for (int i = 0; i < 8; ++i)
#pragma unroll
        for (int j = 0; j < 8; ++j) sums[i][j] += from_a[i] * from_b[j];
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 8; ++i)
#pragma unroll
    for (int j = 0; j < 8; ++j) c[(row + ty * 8 + i) * n + column + tx * 8 + j] = sums[i][j];
}

KERNEL stencil(const double* in, double* out, int nx, int ny, int nz) {
  int x = ID, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= nx - 1 || y >= ny - 1) return;
  for (int z = 1; z < nz - 1; ++z) {
    int i = (z * ny + y) * nx + x;
    out[i] = 6 * in[i] - in[i - 1] - in[i + 1] - in[i - nx] - in[i + nx] - in[i - nx * ny] - in[i + nx * ny];
  }
}

KERNEL sparse(const int* starts, const int* columns, const float* values, const float* x, float* y, int rows) {
  if (ID >= rows) return;
  float sum = 0;
  for (int j = starts[ID]; j < starts[ID + 1]; ++j) sum += values[j] * x[columns[j]];
  y[ID] = sum;
}

KERNEL convolve(const unsigned char* in, const float* weights, unsigned char* out, int width, int height) {
  int x = ID, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy)
    for (int dx = -2; dx <= 2; ++dx)
      sum += weights[dy * 5 + dx + 12] * in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
  out[y * width + x] = fminf(fmaxf(sum, 0), 255);
}

KERNEL histogram(const unsigned char* in, unsigned* bins, int n) {
  __shared__ unsigned own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = ID; i < n; i += blockDim.x * gridDim.x) atomicAdd(&own[in[i]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

KERNEL gravity(const float* p, float* force, int n) {
  float x = p[3 * ID], y = p[3 * ID + 1], z = p[3 * ID + 2], fx = 0, fy = 0, fz = 0;
  for (int j = 0; j < n; ++j) {
    float dx = p[3 * j] - x, dy = p[3 * j + 1] - y, dz = p[3 * j + 2] - z;
    float r = rsqrtf(dx * dx + dy * dy + dz * dz + 1e-9f), cube = r * r * r;
    fx += dx * cube, fy += dy * cube, fz += dz * cube;
  }
  force[3 * ID] = fx, force[3 * ID + 1] = fy, force[3 * ID + 2] = fz;
}
