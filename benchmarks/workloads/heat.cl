// Heat in a periodic cube of side n, which is kept with a halo of one cell.

#define AT(x, y, z) (((z) * (n + 2) + (y)) * (n + 2) + (x))

// Copies the two outer layers along the axis with the stride `along` into the opposite halos.
__kernel void wrap(__global float* u, int along, int first, int second, int n) {
  int a = get_global_id(0), b = get_global_id(1);
  if (a >= n || b >= n) return;
  int line = (a + 1) * first + (b + 1) * second;
  u[line] = u[line + n * along];
  u[line + (n + 1) * along] = u[line + along];
}

__kernel void laplacian(__global const float* u, __global float* curve, int n) {
  int x = get_global_id(0) + 1, y = get_global_id(1) + 1, z = get_global_id(2) + 1;
  if (x > n || y > n || z > n) return;
  curve[AT(x, y, z)] = u[AT(x - 1, y, z)] + u[AT(x + 1, y, z)] + u[AT(x, y - 1, z)] + u[AT(x, y + 1, z)] +
                       u[AT(x, y, z - 1)] + u[AT(x, y, z + 1)] - 6 * u[AT(x, y, z)];
}

__kernel void advance(__global const float* u, __global const float* curve, __global float* next, float rate, int n) {
  int x = get_global_id(0) + 1, y = get_global_id(1) + 1, z = get_global_id(2) + 1;
  if (x <= n && y <= n && z <= n) next[AT(x, y, z)] = u[AT(x, y, z)] + rate * curve[AT(x, y, z)];
}
