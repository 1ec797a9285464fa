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

  // The first call allocates.
  virtual absl::StatusOr<backends::Memory*> memory() = 0;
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

// Consecutive launches.
using Members = std::span<const Launch* const>;

}  // namespace sarek::jit
