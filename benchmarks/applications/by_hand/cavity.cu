// The solver with four launches for each level of the cycle, and one for all levels from 32 x 32 down.
// Whoever writes a cell at the edge writes its ghost too, and a value that a neighbour needs is computed twice.
#include "../cavity.cu"

__device__ inline void store_with_ghosts(float* p, int i, int j, float value, int n) {
  p[AT(i, j)] = value;
  if (i == 1) p[AT(0, j)] = value;
  if (i == n) p[AT(n + 1, j)] = value;
  if (j == 1) p[AT(i, 0)] = value;
  if (j == n) p[AT(i, n + 1)] = value;
}

__device__ inline float around(const float* p, int i, int j, int n) {
  return p[AT(i - 1, j)] + p[AT(i + 1, j)] + p[AT(i, j - 1)] + p[AT(i, j + 1)];
}
__device__ inline float relaxed(const float* p, const float* rhs, int i, int j, int n) {
  return 0.2f * p[AT(i, j)] + 0.2f * (around(p, i, j, n) - rhs[AT(i, j)]);
}
__device__ inline float defect(const float* p, const float* rhs, int i, int j, int n) {
  return rhs[AT(i, j)] - (around(p, i, j, n) - 4 * p[AT(i, j)]);
}

// Of coarse cell (i, j). n is the fine size.
__device__ inline float coarse_defect(const float* p, const float* rhs, int i, int j, int n) {
  return defect(p, rhs, 2 * i, 2 * j, n) + defect(p, rhs, 2 * i - 1, 2 * j, n) + defect(p, rhs, 2 * i, 2 * j - 1, n) +
         defect(p, rhs, 2 * i - 1, 2 * j - 1, n);
}

// A sweep over p plus the coarse correction.
__device__ inline float relaxed_with(const float* p, const float* coarse, const float* rhs, int i, int j, int n) {
  auto at = [&](int a, int b) { return p[AT(a, b)] + coarse[(b + 1) / 2 * (n / 2 + 2) + (a + 1) / 2]; };
  float sides = at(max(i - 1, 1), j) + at(min(i + 1, n), j) + at(i, max(j - 1, 1)) + at(i, min(j + 1, n));
  return 0.2f * at(i, j) + 0.2f * (sides - rhs[AT(i, j)]);
}

__global__ void sweep(float* __restrict__ out, const float* __restrict__ p, const float* __restrict__ rhs, int n) {
  CELL;
  store_with_ghosts(out, i, j, relaxed(p, rhs, i, j, n), n);
}

// The residual, coarsened, and the first sweep below, which starts from zero. n is the coarse size.
__global__ void descend(float* __restrict__ out, float* __restrict__ coarse_rhs, const float* __restrict__ p,
                        const float* __restrict__ rhs, int n) {
  CELL;
  float own = coarse_rhs[AT(i, j)] = coarse_defect(p, rhs, i, j, 2 * n);
  store_with_ghosts(out, i, j, -0.2f * own, n);
}

__global__ void ascend(float* __restrict__ out, const float* __restrict__ p, const float* __restrict__ coarse,
                       const float* __restrict__ rhs, int n) {
  CELL;
  store_with_ghosts(out, i, j, relaxed_with(p, coarse, rhs, i, j, n), n);
}

// A cycle by one block of 32 x 32 threads, for the correction to the level above. It lies in shared memory.
template <int n>
__device__ const float* correction(const float* fine, const float* fine_rhs) {
  __shared__ float p[(n + 2) * (n + 2)], next[(n + 2) * (n + 2)], rhs[(n + 2) * (n + 2)];
  int i = threadIdx.x + 1, j = threadIdx.y + 1;
  bool is_inside = i <= n && j <= n;
  auto relax = [&](float* to, const float* from) {
    if (is_inside) store_with_ghosts(to, i, j, relaxed(from, rhs, i, j, n), n);
    __syncthreads();
  };
  if (is_inside) store_with_ghosts(next, i, j, -0.2f * (rhs[AT(i, j)] = coarse_defect(fine, fine_rhs, i, j, 2 * n)), n);
  __syncthreads();
  relax(p, next);
  if constexpr (n == 4) {
    for (int pair = 0; pair < 3; ++pair) relax(next, p), relax(p, next);
  } else {
    const float* below = correction<n / 2>(p, rhs);
    if (is_inside) store_with_ghosts(next, i, j, relaxed_with(p, below, rhs, i, j, n), n);
    __syncthreads();
    relax(p, next);
  }
  return p;
}

// p and rhs have 64 x 64 cells.
__global__ void __launch_bounds__(1024) solve_coarse(float* __restrict__ out, const float* __restrict__ p, const float* __restrict__ rhs) {
  constexpr int n = 32;
  int at = AT(threadIdx.x + 1, threadIdx.y + 1);
  out[at] = correction<n>(p, rhs)[at];
}

__device__ inline float next_u(const float* u, const float* v, float lid, float dt, float nu, int i, int j, int n) {
  if (i == 0 || i == n) return 0;
  float c = u[AT(i, j)], e = u[AT(i + 1, j)], w = u[AT(i - 1, j)];
  float t = j == n ? 2 * lid - c : u[AT(i, j + 1)], s = j == 1 ? -c : u[AT(i, j - 1)];
  float flux = upwind(0.5f * (c + e), c, e) - upwind(0.5f * (w + c), w, c) +
               upwind(0.5f * (v[AT(i, j)] + v[AT(i + 1, j)]), c, t) - upwind(0.5f * (v[AT(i, j - 1)] + v[AT(i + 1, j - 1)]), s, c);
  return c + dt * (nu * (e + w + t + s - 4 * c) - flux);
}

__device__ inline float next_v(const float* u, const float* v, float dt, float nu, int i, int j, int n) {
  if (j == 0 || j == n) return 0;
  float c = v[AT(i, j)], t = v[AT(i, j + 1)], s = v[AT(i, j - 1)];
  float e = i == n ? -c : v[AT(i + 1, j)], w = i == 1 ? -c : v[AT(i - 1, j)];
  float flux = upwind(0.5f * (c + t), c, t) - upwind(0.5f * (s + c), s, c) +
               upwind(0.5f * (u[AT(i, j)] + u[AT(i, j + 1)]), c, e) - upwind(0.5f * (u[AT(i - 1, j)] + u[AT(i - 1, j + 1)]), w, c);
  return c + dt * (nu * (e + w + t + s - 4 * c) - flux);
}

// The walls, both momenta and their divergence. No thread reads the walls' ghosts.
__global__ void predict(float* __restrict__ rhs, float* __restrict__ f, float* __restrict__ g, float* __restrict__ u,
                        float* __restrict__ v, float lid, float dt, float nu, float by, int n) {
  CELL;
  float east = next_u(u, v, lid, dt, nu, i, j, n), west = next_u(u, v, lid, dt, nu, i - 1, j, n);
  float north = next_v(u, v, dt, nu, i, j, n), south = next_v(u, v, dt, nu, i, j - 1, n);
  f[AT(i, j)] = east, g[AT(i, j)] = north, rhs[AT(i, j)] = by * (east - west + north - south);
  if (j == 1) u[AT(i, 0)] = -u[AT(i, 1)];
  if (j == n) u[AT(i, n + 1)] = 2 * lid - u[AT(i, n)];
  if (i == 1) v[AT(0, j)] = -v[AT(1, j)];
  if (i == n) v[AT(n + 1, j)] = -v[AT(n, j)];
}

__global__ void correct_and_advect(float* __restrict__ out, float* __restrict__ u, float* __restrict__ v, const float* __restrict__ c,
                                   const float* __restrict__ f, const float* __restrict__ g, const float* __restrict__ p, float dt, int n) {
  CELL;
  float own = p[AT(i, j)], m = c[AT(i, j)];
  float east = f[AT(i, j)] - dt * (p[AT(i + 1, j)] - own), north = g[AT(i, j)] - dt * (p[AT(i, j + 1)] - own);
  float west = i == 1 ? u[AT(0, j)] : f[AT(i - 1, j)] - dt * (own - p[AT(i - 1, j)]);
  float south = j == 1 ? v[AT(i, 0)] : g[AT(i, j - 1)] - dt * (own - p[AT(i, j - 1)]);
  out[AT(i, j)] = m - dt * (upwind(east, m, c[AT(i + 1, j)]) - upwind(west, c[AT(i - 1, j)], m) +
                            upwind(north, m, c[AT(i, j + 1)]) - upwind(south, c[AT(i, j - 1)], m));
  u[AT(i, j)] = east, v[AT(i, j)] = north;
}

__global__ void totals_partial(float* __restrict__ speeds, float* __restrict__ squares, const float* __restrict__ u,
                               const float* __restrict__ v, const float* __restrict__ p, const float* __restrict__ rhs, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1, j = blockIdx.y * blockDim.y + threadIdx.y + 1;
  float speed = 0, r = 0;
  if (i <= n && j <= n) speed = fabsf(u[AT(i, j)]) + fabsf(v[AT(i, j)]), r = defect(p, rhs, i, j, n);
  float top = block_reduce<true>(speed), total = block_reduce<false>(r * r);
  if (threadIdx.x == 0 && threadIdx.y == 0)
    speeds[blockIdx.y * gridDim.x + blockIdx.x] = top, squares[blockIdx.y * gridDim.x + blockIdx.x] = total;
}

// Two blocks: the maximum, and the sum.
__global__ void totals_finish(float* out, const float* __restrict__ speeds, const float* __restrict__ squares, int count) {
  bool is_max = blockIdx.x == 0;
  float x = 0;
  for (int i = threadIdx.x; i < count; i += 256) x = is_max ? fmaxf(x, speeds[i]) : x + squares[i];
  x = is_max ? block_reduce<true>(x) : block_reduce<false>(x);
  if (threadIdx.x == 0) out[blockIdx.x] = x;
}
