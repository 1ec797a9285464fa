// Fills and copies are kernels, so they are ordered and fused like any other.
#pragma once

#include <array>
#include <memory>

#include "jit/launch.h"

namespace sarek::jit {

class TransferKernels {
 public:
  explicit TransferKernels(const std::shared_ptr<Engine>& engine);

  // The views are not empty. `width` is 1, 2, 4 or 8, and divides the offset and the size.
  Launch fill(const View& to, ir::Bits pattern, int width) const;
  Launch copy(const View& from, const View& to, uint64_t element_bytes) const;

 private:
  std::array<std::shared_ptr<const Kernel>, 4> fills_;
  std::array<std::shared_ptr<const Kernel>, 4> copies_;
};

}  // namespace sarek::jit
