// The workloads as one would fuse them by hand for a GPU. They keep the originals' arithmetic.

#include "../cg.cl"

static float limited(float x, float low, float high) { return fmin(fmax(x, low), high); }

__kernel void chain(__global const float* a, __global const float* b, __global const float* c,
                    __global float* out, int n) {
  int i = get_global_id(0);
  if (i >= n) return;
  float first = a[i], product = first * b[i], sum = product + c[i];
  float gated = sum * limited(4.0f * sum + 3.0f, 0.0f, 6.0f), scaled = 0.1666667f * gated;
  out[i] = limited(scaled + first, -1.0f, 1.0f);
}

__kernel void adam(__global float* p, __global float* g, __global float* m, __global float* v, float limit,
                   float beta1, float beta2, float keep, float rate, float epsilon, int n) {
  int i = get_global_id(0);
  if (i >= n) return;
  float slope = limited(g[i], -limit, limit), kept = p[i] * keep;
  float mean = beta1 * m[i] + (1.0f - beta1) * slope;
  float spread = beta2 * v[i] + (1.0f - beta2) * slope * slope;
  g[i] = slope, m[i] = mean, v[i] = spread;
  p[i] = kept - rate * mean / (sqrt(spread) + epsilon);
}

static void keep_sum(__local float* scratch, float value, __global float* partial) {
  float sum = group_sum(scratch, value);
  if (get_local_id(0) == 0) partial[get_group_id(0)] = sum;
}

__kernel void cg_start(__global const float* b, __global float* x, __global float* r, __global float* p,
                       __global float* partial, int n) {
  __local float scratch[256];
  int i = get_global_id(0);
  float own = 0.0f;
  if (i < n) own = b[i], x[i] = 0.0f, r[i] = own, p[i] = own;
  keep_sum(scratch, own * own, partial);
}

__kernel void cg_curvature(__global const float* p, __global float* q, __global float* partial, int width, int n) {
  __local float scratch[256];
  int i = get_global_id(0), column = i % width;
  float product = 0.0f;
  if (i < n) {
    float own = p[i], sum = 4.0f * own;
    if (column > 0) sum -= p[i - 1];
    if (column < width - 1) sum -= p[i + 1];
    if (i >= width) sum -= p[i - width];
    if (i < n - width) sum -= p[i + width];
    q[i] = sum, product = own * sum;
  }
  keep_sum(scratch, product, partial);
}

__kernel void cg_step(__global float* x, __global float* r, __global const float* p, __global const float* q,
                      __global const float* top, __global const float* bottom, __global float* partial, int n) {
  __local float scratch[256];
  int i = get_global_id(0);
  float step = *top / *bottom, left = 0.0f;
  if (i < n) x[i] += step * p[i], r[i] = left = r[i] - step * q[i];
  keep_sum(scratch, left * left, partial);
}

__kernel void image(__global const uchar* in, __global uchar* out, float contrast, float amount, int width, int height) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= width || y >= height) return;
  float sum = 0.0f, own = 0.0f;
#pragma unroll
  for (int cell = 0; cell < 9; ++cell) {
    int row = min(max(y + cell / 3 - 1, 0), height - 1), column = min(max(x + cell % 3 - 1, 0), width - 1);
    float linear = in[row * width + column] * (1.0f / 255.0f), strong = (linear - 0.5f) * contrast + 0.5f;
    sum += strong;
    if (cell == 4) own = strong;
  }
  float soft = sum * (1.0f / 9.0f);
  out[y * width + x] = (uchar)(limited(own + amount * (own - soft), 0.0f, 1.0f) * 255.0f + 0.5f);
}

__kernel void dense(__global const float* a, __global const float* b, __global const float* bias,
                    __global float* c, int depth, int columns) {
  __local float left[16][16], right[16][16];
  int tx = get_local_id(0), ty = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0.0f;
  for (int k0 = 0; k0 < depth; k0 += 16) {
    left[ty][tx] = a[row * depth + k0 + tx];
    right[ty][tx] = b[(k0 + ty) * columns + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; ++k) sum += left[ty][k] * right[k][tx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * columns + column] = fmax(sum + bias[column], 0.0f);
}

// A step of heat. Neighbours wrap around, so no thread reads the halo that those at the faces write.
__kernel void heat(__global float* u, __global float* next, float rate, int n) {
  int x = get_global_id(0) + 1, y = get_global_id(1) + 1, z = get_global_id(2) + 1;
  if (x > n || y > n || z > n) return;
  int row = n + 2, plane = row * row, at = z * plane + y * row + x;
  float own = u[at];
  float curve = u[x == 1 ? at + (n - 1) : at - 1] + u[x == n ? at - (n - 1) : at + 1] +
                u[y == 1 ? at + (n - 1) * row : at - row] + u[y == n ? at - (n - 1) * row : at + row] +
                u[z == 1 ? at + (n - 1) * plane : at - plane] + u[z == n ? at - (n - 1) * plane : at + plane] - 6 * own;
  next[at] = own + rate * curve;
  if (x == 1 || x == n) u[x == 1 ? at + n : at - n] = own;
  if (y == 1 || y == n) u[y == 1 ? at + n * row : at - n * row] = own;
  if (z == 1 || z == n) u[z == 1 ? at + n * plane : at - n * plane] = own;
}
