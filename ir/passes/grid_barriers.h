// A kernel whose groups meet, in a form that a device can run. Each form has three more parameters:
// its state, which starts as zeros, and two u32s, the round and the bytes of dynamic shared memory.
#pragma once

#include <optional>

#include "ir/kernel.h"

namespace sarek::ir {

// How a form is launched.
struct GridRounds {
  // So often, from round 0 on. Without a number, that goes on while the u32 at offset_of_mark() of
  // the next round holds that round. A round too many does nothing.
  std::optional<uint32_t> count;
  uint64_t bytes_for_thread = 0;
  uint64_t bytes_for_group = 0;
  bool keeps_dynamic_memory = false;

  static constexpr uint64_t offset_of_mark(uint32_t round) { return uint64_t{round % 2} * 8; }
  // What a round must have, so that the memory ends with a whole element.
  static uint64_t dynamic_bytes(const Geometry& geometry) {
    return (uint64_t{geometry.shared_bytes} + 7) / 8 * 8;
  }
  uint64_t state_bytes(const Geometry& geometry) const;
};

struct GridForm {
  Kernel kernel;
  GridRounds rounds;
};

// With `are_resident` it takes a cooperative launch, in which the groups count their arrivals.
// Otherwise a round ends at a barrier, where it keeps what is live in the state, and the next round
// goes on from there.
GridForm without_grid_barriers(Kernel kernel, bool are_resident);

}  // namespace sarek::ir
