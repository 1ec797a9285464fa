// A perceptron's training step, in the style of a small framework: one kernel for each operator, grid-stride
// loops, and one tiled product for all three of a layer's.
#define EACH(i, n) for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < (n); i += (size_t)gridDim.x * blockDim.x)
#define TILE 16

// c = op(a) * op(b), of m x k and k x n. All three are multiples of the tile.
template <bool kTurnsA, bool kTurnsB>
__device__ void multiply(float* c, const float* a, const float* b, int m, int n, int k) {
  __shared__ float as[TILE][TILE + 1], bs[TILE][TILE + 1];
  const int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * TILE, column = blockIdx.x * TILE;
  float sum = 0;
  for (int from = 0; from < k; from += TILE) {
    if (kTurnsA) as[tx][ty] = a[(from + ty) * m + row + tx]; else as[ty][tx] = a[(row + ty) * k + from + tx];
    if (kTurnsB) bs[tx][ty] = b[(column + ty) * k + from + tx]; else bs[ty][tx] = b[(from + ty) * n + column + tx];
    __syncthreads();
    for (int e = 0; e < TILE; ++e) sum += as[ty][e] * bs[e][tx];
    __syncthreads();
  }
  c[(row + ty) * n + column + tx] = sum;
}
__global__ void multiply_nn(float* c, const float* a, const float* b, int m, int n, int k) { multiply<false, false>(c, a, b, m, n, k); }
__global__ void multiply_tn(float* c, const float* a, const float* b, int m, int n, int k) { multiply<true, false>(c, a, b, m, n, k); }
__global__ void multiply_nt(float* c, const float* a, const float* b, int m, int n, int k) { multiply<false, true>(c, a, b, m, n, k); }

__global__ void add_bias(float* y, const float* bias, int columns) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column < columns) y[blockIdx.y * columns + column] += bias[column];
}

__global__ void rectify(float* y, const float* x, int n) { EACH(i, n) y[i] = fmaxf(x[i], 0.01f * x[i]); }
__global__ void rectify_back(float* dx, const float* x, int n) { EACH(i, n) dx[i] *= x[i] > 0 ? 1.0f : 0.01f; }

// One thread for each example.
__global__ void cross_entropy(float* losses, float* dy, const float* y, const int* labels, int examples, int classes) {
  EACH(row, examples) {
    const float* own = y + row * classes;
    float top = own[0], total = 0;
    for (int c = 1; c < classes; ++c) top = fmaxf(top, own[c]);
    for (int c = 0; c < classes; ++c) total += expf(own[c] - top);
    for (int c = 0; c < classes; ++c) dy[row * classes + c] = (expf(own[c] - top) / total - (c == labels[row])) / examples;
    losses[row] = logf(total) + top - own[labels[row]];
  }
}

__global__ void sum_rows(float* sums, const float* x, int rows, int columns) {
  EACH(column, columns) {
    float sum = 0;
    for (int row = 0; row < rows; ++row) sum += x[row * columns + column];
    sums[column] = sum;
  }
}

__global__ void scale_add(float* y, float keep, const float* x, float by, int n) { EACH(i, n) y[i] = keep * y[i] + by * x[i]; }
__global__ void clamp(float* x, float most, int n) { EACH(i, n) x[i] = fminf(fmaxf(x[i], -most), most); }
