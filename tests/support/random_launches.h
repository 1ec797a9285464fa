// Seeded kernels and launch sequences that tempt every fusion rule, and every way to get one wrong.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "sarek/queue.h"
#include "tests/support/dice.h"

namespace sarek::test {

// Each takes (x, y, out, n, m). Any launch of one may race or leave its buffers.
struct LaunchableKernel {
  enum class Role : uint8_t {
    kAny,
    kAlone,  // It expects one group.
    kMap,
    kStencil,
    kRows,    // A map in two dimensions.
    kCoarse,  // Each thread has four elements.
    kReader,  // Each thread reads all over x, as in a product with a vector.
  };

  std::string name;
  std::string source;
  bool has_rows;  // It expects a launch with m columns.
  bool strides;   // It covers n elements with any number of threads.
  Role role;
  bool has_floats;
};

LaunchableKernel random_launchable_kernel(const std::string& name, Dice& dice);

inline constexpr int kArenas = 5;
inline constexpr int kArenaWords = 640;

struct RandomStep {
  enum class Kind : uint8_t { kLaunch, kFill, kCopy, kRead, kUpload };
  // In words of four bytes.
  struct Place {
    int arena;
    int offset;
    int count;
  };

  Kind kind;
  size_t kernel;
  Geometry geometry;
  std::array<Place, 3> places;  // x, y and out.
  int n;
  int m;
  bool is_on_second_queue = false;

  std::string to_string() const;
};

class StepMaker {
 public:
  StepMaker(const std::vector<LaunchableKernel>& kernels, Dice& dice);

  // It tends to read what `earlier` have written, with their size and geometry. In some sequences
  // it follows the step two or three back, so that chains interleave.
  RandomStep next(const std::vector<RandomStep>& earlier);
  // The same kernels and overlaps with other values, for which a cached verdict may not hold.
  void disturb(std::vector<RandomStep>& steps);

 private:
  RandomStep::Place any_place();

  const std::vector<LaunchableKernel>& kernels_;
  Dice& dice_;
  const int n_;
  const int threads_;
  const int width_;
  // Of the first two launches, which later ones tend to leave alone. Empty for any.
  const std::vector<LaunchableKernel::Role> opening_;
  const size_t chains_;
  const bool has_two_queues_;
};

}  // namespace sarek::test
