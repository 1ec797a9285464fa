#pragma once

#include <memory>
#include <span>

#include "absl/container/inlined_vector.h"
#include "ir/affine/questions.h"
#include "jit/kernel.h"

namespace sarek::jit {

// One allocation. Different ones never overlap.
class Storage {
 public:
  virtual ~Storage() = default;
};

struct View {
  std::shared_ptr<Storage> storage;  // Null for a scalar or a null pointer.
  ir::affine::Interval bytes;

  bool overlaps(const View& other) const {
    return storage != nullptr && storage == other.storage && bytes.overlaps(other.bytes);
  }
};

// A launch whose arguments have been checked. It has at least one thread.
struct Launch {
  std::shared_ptr<const Kernel> kernel;
  ir::Geometry geometry;
  // Both by parameter.
  absl::InlinedVector<ir::Bits, 8> scalars = {};
  absl::InlinedVector<View, 8> views = {};
};

// Only those that the kernel's code can profit from, so that it gets no needless variants.
backends::LaunchFacts facts_of(const Launch& launch);

// Consecutive launches.
using Members = std::span<const Launch* const>;

}  // namespace sarek::jit
