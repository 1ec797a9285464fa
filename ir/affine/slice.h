// The integer slice: the part of a kernel that decides whether and where some accesses happen.
#pragma once

#include <span>
#include <vector>

#include "ir/affine/number.h"
#include "ir/analysis/accesses.h"

namespace sarek::ir::affine {

// A direct access, whose elements are numbered from the byte `origin` of its pointer.
struct Target {
  const Access* access;
  Number origin = 0;

  // Elements are so many times its size, of which it touches the first part, as a vector's field
  // does.
  int width = 1;

  int size() const { return access->type.size(); }
  int stride() const { return size() * width; }
};

// Refers to the kernel that it was cut from.
struct Slice {
  enum class Goal : uint8_t { kGuards, kGuardsAndAddresses };

  struct Node {
    const Stmt* stmt;
    int target = -1;        // Indexes `targets`.
    Expr offset = nullptr;  // A target's distance from its pointer, in bytes.
    std::vector<Node> bodies[2] = {};
    std::vector<VarId> written = {};  // By this statement and those within it.
  };

  Slice(const Kernel& source, std::span<const Target> wanted,
        Goal goal = Goal::kGuardsAndAddresses);

  const Kernel* kernel;
  std::vector<Target> targets;
  std::vector<Node> body;
};

// Stands for the end of the kernel where jumps are told apart by label.
inline constexpr Label kReturnLabel = ~Label{0};

}  // namespace sarek::ir::affine
