#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "ir/analysis/features.h"

namespace sarek::backends::interpreter {

// A kernel as a flat list of steps, so that a thread's place is one index and it can stop anywhere.
class Program {
 public:
  struct Step {
    // A statement that is not a block. An if or a loop only tests its condition here. Null jumps.
    const ir::Stmt* stmt;
    size_t target = 0;  // Of a jump, an exit, or a condition that is false.
  };

  explicit Program(ir::Kernel source);
  Program(const Program&) = delete;  // The steps point into the kernel.
  Program& operator=(const Program&) = delete;

  // Finds the math functions that the kernel calls.
  absl::Status link();
  ir::Bits call(ir::Math function, ir::Type type, ir::Bits a, ir::Bits b) const;

  const ir::Kernel kernel;
  const ir::Features features;
  // Its groups talk by more than atomics and fences outside loops.
  const bool talks_beyond_fences;
  std::vector<Step> steps;

 private:
  void flatten(const ir::Body& body);

  absl::flat_hash_map<ir::Label, std::vector<size_t>> exits_;
  absl::flat_hash_map<std::pair<ir::Math, ir::TypeKind>, void*> functions_;
};

}  // namespace sarek::backends::interpreter
