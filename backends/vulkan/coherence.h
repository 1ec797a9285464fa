// Only `coherent` accesses to buffers are ordered by a barrier or a fence, and they bypass caches.
// So this finds the accesses that need to be.
#pragma once

#include <set>

#include "backends/target.h"

namespace sarek::backends::vulkan {

// Pointers must be flat.
bool is_in_buffer(const ir::Stmt& stmt);

// Memory is coherent if a barrier or a warp's sync may lie between two accesses to it, of which
// either writes, or if the kernel has a fence.
class Coherence {
 public:
  Coherence(const ir::Kernel& kernel, LaunchFacts facts);

  bool is_needed() const { return !coherent_.empty(); }
  // Of an access to a buffer.
  bool is_needed_by(const ir::Stmt& access) const { return coherent_.contains(memory_of(access)); }

 private:
  // A parameter, or one number for all those that may overlap.
  ir::VarId memory_of(const ir::Stmt& access) const;

  ParameterSet apart_views_;
  std::set<ir::VarId> coherent_;
};

}  // namespace sarek::backends::vulkan
