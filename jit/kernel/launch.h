#pragma once

#include <memory>
#include <span>

#include "absl/container/inlined_vector.h"
#include "ir/affine/formula.h"
#include "ir/affine/interval.h"
#include "jit/kernel/kernel.h"

namespace sarek::jit {

// One allocation. Different ones never overlap.
class Storage {
 public:
  virtual ~Storage() = default;
};

struct View {
  std::shared_ptr<Storage> storage;  // Null for a scalar, a null pointer or a counter.
  ir::affine::Interval bytes;

  // For a fused launch: one of the u32 counters of whichever stream it goes to. Launches of one
  // stream never overlap, so each finds its counters at zero, and must leave them so.
  static constexpr int64_t kCounters = 32;
  static View counter(int64_t index) { return {nullptr, {4 * index, 4 * index + 4}}; }
  bool is_counter() const { return storage == nullptr && !bytes.empty(); }

  // The same, but it does not keep the storage alive.
  View unowned() const { return {{std::shared_ptr<void>(), storage.get()}, bytes}; }

  // An empty view counts by its place.
  bool contains(const View& other) const {
    return storage == other.storage && bytes.begin <= other.bytes.begin &&
           other.bytes.end <= bytes.end;
  }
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
  // Keeps alive what a kernel that follows pointers may reach.
  std::shared_ptr<const std::vector<View>> reached = nullptr;
  bool member_needs_lockstep = false;  // Of a fused launch.

  // Braces would also zero the vectors' inline room, which is a tenth of what a launch costs.
  static Launch empty() {
    Launch launch;
    return launch;
  }

  // A copy that keeps no storage alive.
  Launch unowned() const;
};

// For LaunchFacts. None, if the kernel's code could not gain from them.
backends::ParameterSet find_apart_views(const Launch& launch);

// The variant of its kernel's code that the launch is to run.
backends::Variant variant_of(const Launch& launch);

// What the device is given for a launch, besides its arguments.
struct Runnable {
  const backends::Code* code;  // It lives as long as the launch's kernel.
  ir::Geometry geometry;
};
// Compiles what is missing.
absl::StatusOr<Runnable> make_runnable(const Launch& launch);

// Whether one writes through a view that overlaps one that the other uses.
bool may_conflict(const Launch& a, const Launch& b);

// Launches, in their order.
using Members = std::span<const Launch* const>;

// The bytes that they are given, as views that do not overlap.
std::vector<View> merged_views(Members launches);

// The values that a proof's guard speaks of.
struct InputsOf {
  Members members;

  int64_t operator()(ir::affine::Input input) const {
    using Kind = ir::affine::Input::Kind;
    const Launch& launch = *members[input.member];
    switch (input.kind) {
      case Kind::kScalar: return static_cast<int64_t>(launch.scalars[input.index]);
      case Kind::kGroups: return launch.geometry.groups[input.index];
      case Kind::kViewBegin: return launch.views[input.index].bytes.begin;
      case Kind::kViewEnd: return launch.views[input.index].bytes.end;
    }
    return 0;
  }
};

}  // namespace sarek::jit
