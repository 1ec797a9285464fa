#pragma once

#include <functional>
#include <span>
#include <utility>

#include "ir/affine/number.h"
#include "ir/expr.h"
#include "ir/geometry.h"
#include "ir/value.h"

namespace sarek::ir::affine {

// One launch, as the provers see it. What is tracked about it is its scalars, and its group counts
// where they are above 1. The rest of its geometry is part of every answer's premise.
class Launch {
 public:
  // Gives the scalar of a parameter, or the group count along an axis.
  using Reader = std::function<Number(Input::Kind, uint32_t)>;

  Launch(const Extents& threads, Reader read) : threads_(threads), read_(std::move(read)) {}

  // `scalars` are by parameter, and outlive this. With no tracker, nothing moves.
  Launch(const Geometry& geometry, std::span<const Bits> scalars, Tracker* tracker = nullptr)
      : Launch(geometry.threads, [=](Input::Kind kind, uint32_t index) {
          const bool is_scalar = kind == Input::Kind::kScalar;
          const auto value =
              static_cast<int64_t>(is_scalar ? scalars[index] : geometry.groups[index]);
          const bool moves = tracker != nullptr && (is_scalar || value > 1);
          return moves ? tracker->read({kind, 0, index}, value) : Number(value);
        }) {}

  const Extents& threads() const { return threads_; }
  Number groups(int axis) const { return read_(Input::Kind::kGroups, axis); }
  Number global_size(int axis) const { return groups(axis) * threads()[axis]; }
  bool is_one_dimensional() const { return global_size(1) == 1 && global_size(2) == 1; }
  Geometry specialised_geometry() const {
    const auto count = [&](int axis) { return static_cast<uint32_t>(groups(axis).specialise()); };
    return {{count(0), count(1), count(2)}, threads_};
  }

  // Congruent to the argument, modulo the width of its type.
  Number scalar(VarId parameter) const { return read_(Input::Kind::kScalar, parameter); }

 private:
  Extents threads_;
  Reader read_;
};

}  // namespace sarek::ir::affine
