// Seeded programs on grids with ghost cells, in two or three dimensions: stencils, maps, transfers
// between levels, and boundaries.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "sarek/queue.h"
#include "tests/support/dice.h"

namespace sarek::test {

inline constexpr int kGridFields = 5;

// Each takes (x, y, out, w, h, d), and has an id for each of the sizes that `axes` names.
struct GridKernel {
  std::string name;
  std::string source;
  std::string
      axes;  // Such as "whd". With "f", one id counts all cells, and with "m" the longest side's.
};

GridKernel random_grid_kernel(const std::string& name, Dice& dice);

struct GridProgram {
  // Any may race.
  struct Step {
    size_t kernel;
    Geometry geometry;
    std::array<int, 3> fields;
  };

  GridProgram(const std::vector<GridKernel>& kernels, Dice& dice, bool is_for_gpu);

  size_t words() const { return size_t{1} * (w + 2) * (h + 2) * (d + 2); }  // Of a field.
  std::string to_string(const std::vector<GridKernel>& kernels) const;

  int w, h, d;
  bool has_fresh_field = false;  // The first starts without memory.
  std::vector<Step> steps;
};

}  // namespace sarek::test
