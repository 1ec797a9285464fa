// Acoustics on a staggered 3-D grid: a pressure at each cell's centre, and a velocity on
// each face. Fields have nx x ny x nz cells, with no ghosts, and the walls are cells of their own.
struct Grid {
  int nx, ny, nz;

  __device__ int at(int x, int y, int z) const { return (z * ny + y) * nx + x; }
};

#define CELL                                           \
  const int x = blockIdx.x * blockDim.x + threadIdx.x; \
  const int y = blockIdx.y * blockDim.y + threadIdx.y; \
  const int z = blockIdx.z * blockDim.z + threadIdx.z; \
  if (x >= g.nx || y >= g.ny || z >= g.nz) return;     \
  const int i = g.at(x, y, z)

__global__ void push(float* vx, float* vy, float* vz, const float* p, float dt, Grid g) {
  CELL;
  if (x < g.nx - 1) vx[i] -= dt * (p[i + 1] - p[i]);
  if (y < g.ny - 1) vy[i] -= dt * (p[i + g.nx] - p[i]);
  if (z < g.nz - 1) vz[i] -= dt * (p[i + g.nx * g.ny] - p[i]);
}

__global__ void squeeze(float* p, const float* vx, const float* vy, const float* vz, const float* stiffness, float dt, Grid g) {
  CELL;
  if (x == 0 || y == 0 || z == 0) return;
  p[i] -= dt * stiffness[i] * (vx[i] - vx[i - 1] + vy[i] - vy[i - g.nx] + vz[i] - vz[i - g.nx * g.ny]);
}

// The floor absorbs. One thread for each of its cells.
__global__ void absorb(float* p, Grid g) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, z = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < g.nx && z < g.nz) p[g.at(x, 1, z)] *= 0.9f;
}

__global__ void excite(float* p, float amplitude, Grid g) { p[g.at(g.nx / 2, g.ny / 2, g.nz / 2)] += amplitude; }

__global__ void listen(float* trace, const float* p, Grid g) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x < g.nx) trace[x] = p[g.at(x, g.ny / 2, g.nz / 2 + 1)];
}
