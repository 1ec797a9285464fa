// A scratchpad is an array in shared memory, where a group keeps what it has recomputed of a
// producer. A barrier goes between the stores to it and the loads.
#pragma once

#include "jit/fusion/stage/composition.h"

namespace sarek::jit {

class Scratchpad {
 public:
  // Its cells keep the bits of any type of the size of `element`.
  Scratchpad(Inliner& inliner, ir::Type element, uint32_t cells)
      : inliner_(inliner),
        element_(element == ir::kF16 ? ir::kU16 : element),
        array_(ir::array_address(ir::AddressSpace::kShared, inliner.kernel.arrays.size())) {
    inliner.kernel.arrays.push_back({"scratchpad", ir::AddressSpace::kShared, element_, cells});
  }

  static Demands demands(uint64_t bytes) {
    return {.shared_bytes = bytes, .with_shared_memory = 1, .with_barriers = 1};
  }

  void put(const ir::Expr& cell, const ir::Expr& value, ir::Body& out) const {
    out.push_back({ir::Store{address_of(cell), ir::bitcast(element_, value), {size()}}});
  }

  // Appends what takes the place of `load`.
  void get(const ir::Expr& cell, const ir::Stmt& load, ir::Body& out) const {
    const ir::Load& own = *load.as<ir::Load>();
    const ir::Expr kept = inliner_.add_keeper("kept", element_);
    out.push_back(
        {ir::Load{kept->variable(), element_, address_of(cell), {size()}}, load.location});
    out.push_back({ir::Assign{own.target, ir::bitcast(own.type, kept)}, load.location});
  }

 private:
  uint32_t size() const { return element_.size(); }
  ir::Expr address_of(const ir::Expr& cell) const { return ir::offset(array_, cell, size()); }

  Inliner& inliner_;
  ir::Type element_;
  ir::Expr array_;
};

}  // namespace sarek::jit
