// Everything that is decided about a kernel before LLVM sees it.
#pragma once

#include <optional>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/plan/regions.h"

namespace sarek::backends::cpu {

// How a group's threads map to SIMD lanes. A chunk is the threads that one vector holds.
struct LaneLayout {
  int lanes;
  // A chunk is part of one row along x. Otherwise rows are too short, and it runs across them.
  bool by_rows;
  Variant variant;

  // The most that a group can have.
  uint32_t chunk_count() const;
  // Whether some chunk may have lanes with no thread.
  bool has_tail() const;
};

// What one lane's copy of a private array takes.
uint64_t padded_bytes(const ir::Array& array);

struct VectorProgram : GroupProgram {
  // By array: the bytes between two neighbouring lanes' copies. 0 for a shared array.
  std::vector<int64_t> lane_strides;
  ir::VariableSet assigned_once;  // The invariants: each region computes them anew.
  bool is_hot;                    // It is worth more code, and a longer compilation.
};

struct Plan {
  LaneLayout layout;
  VectorProgram general;
  std::optional<VectorProgram> interior;
  std::vector<ir::Expr> interior_conditions;  // A group that meets them all runs `interior`.
  std::optional<VectorProgram> edges = std::nullopt;  // Runs after either.
  bool tests_runs = false;                            // As ir::Interior has it.
  bool has_swapped_axes = false;  // Then the next group does not go on with a chunk's row.
};

// What a plan gives up to keep its code small. Each also gives up what those before it do.
enum class Economy : uint8_t {
  kNone,
  kNarrow,  // A chunk is one register wide, unless it must be a warp.
  kRolled,  // No loop is unrolled.
};

// `vector_lanes` is how many floats a register holds.
Plan make_plan(ir::Kernel kernel, Variant variant, int vector_lanes = 16,
               Economy economy = Economy::kNone);

}  // namespace sarek::backends::cpu
