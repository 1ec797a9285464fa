// Fills and copies are kernels, so they are ordered and fused like any other. With one element for
// each thread they fuse best, but do not keep a GPU's memory busy. So there each has a *wide form*,
// with the same parameters and 16 bytes for each thread, which runs where a launch stays alone.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "jit/kernel/launch.h"

namespace sarek::jit {

class TransferKernels {
 public:
  explicit TransferKernels(const std::shared_ptr<Engine>& engine);

  // The views are not empty. `width` is 1, 2, 4 or 8, and divides the offset and the size.
  Launch fill(const View& to, ir::Bits pattern, int width) const;
  Launch copy(const View& from, const View& to, uint64_t element_bytes) const;

 private:
  struct Forms {
    std::shared_ptr<const Kernel> flat;
    std::shared_ptr<const Kernel> in_rows;  // HIP counts an axis's threads in 32 bits.

    Launch launch(const View& from, ir::Bits value, const View& to, int width) const;
  };

  std::array<Forms, 4> fills_;
  std::array<Forms, 4> copies_;
};

// For a launch whose kernel has a wide form. Nothing if the launch is small, or if it copies
// between views that are not aligned alike.
std::optional<ir::Geometry> wide_geometry(const Launch& launch);

}  // namespace sarek::jit
