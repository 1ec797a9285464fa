// Which bytes a launch touches through each pointer, from its accesses' footprints.
#pragma once

#include <span>
#include <vector>

#include "ir/affine/interval.h"
#include "ir/expr.h"
#include "jit/kernel/guarded_cache.h"

namespace sarek::jit {

struct Launch;

// Counted from the start of the allocation.
struct ByteRange {
  ir::affine::Interval touched;      // Within the view, and all of it if nothing better is known.
  ir::affine::Interval overwritten;  // Each of these is certainly stored.
  bool may_go_backwards = false;     // Unless it is proved to stay at or after its pointer.
};

// For the launches of one kernel. Thread-safe.
class ByteRanges {
 public:
  // `ranges` is by parameter. A launch like an earlier one allocates nothing.
  void find(const Launch& launch, std::span<ByteRange> ranges) const;

 private:
  // Of one access, counted from its pointer.
  struct Reach {
    ir::VarId parameter;
    bool is_known;
    bool stores_all;
    ir::affine::Formula begin = {};
    ir::affine::Formula end = {};
  };
  using Reaches = std::vector<Reach>;

  static std::pair<Reaches, ir::affine::Guard> prove(const Launch& launch);

  mutable GuardedCache<Reaches> reaches_;
};

}  // namespace sarek::jit
