// Dependence analysis: whether two accesses to one allocation touch the same bytes, and in which
// threads.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ir/affine/footprints.h"

namespace sarek::ir::affine {

enum class Dependence : uint8_t { kFlow, kAnti, kOutput, kInput };

// An atomic both reads and writes, and gives the first kind that applies.
Dependence classify(const Access& earlier, const Access& later);
const char* name_of(Dependence dependence);

// Which meetings count. All but the first are for two accesses of one launch.
enum class Scope : uint8_t { kAnywhere, kBetweenThreads, kBetweenGroups };

using GlobalId = std::array<int64_t, 3>;

struct Collision {
  struct Threads {
    GlobalId earlier;
    GlobalId later;

    GlobalId distance() const {
      return {later[0] - earlier[0], later[1] - earlier[1], later[2] - earlier[2]};
    }
  };

  std::optional<Threads> threads = std::nullopt;  // Unless the problem was too hard.
  bool is_uniform = false;                        // Every meeting has that distance.
  const char* doubt = nullptr;                    // Why they only may meet. Null if they do.
};

// By the SIV, GCD and bounds tests, which take microseconds and specialise little. False is
// certain.
bool may_meet(const Footprint& earlier, const Footprint& later, Scope scope);

// By those tests, then isl, then enumeration. Nothing if they certainly do not meet.
std::optional<Collision> find_collision(const Footprint& earlier, const Footprint& later,
                                        Scope scope);

// One dimension of an affine partition. It puts the first launch's thread x on the processor
// `first . x + constant`, and the second launch's thread y on `second . y`.
struct Hyperplane {
  GlobalId first;
  int64_t constant;
  GlobalId second;

  friend bool operator==(const Hyperplane&, const Hyperplane&) = default;
};

struct Partition {
  // In reduced echelon form: the last coefficient in `second` that is not 0 is positive, and is 0
  // in the other planes.
  std::vector<Hyperplane> planes;
  Collision::Threads example;
};

// The finest partition under which each pair's accesses meet only within one processor, so that it
// needs no synchronisation. Nothing if they never meet, or if the problem is too hard.
std::optional<Partition> find_partition(
    std::span<const std::pair<const Footprint*, const Footprint*>> pairs);

}  // namespace sarek::ir::affine
