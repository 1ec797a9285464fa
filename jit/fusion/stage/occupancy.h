// The part of the cost model that counts a GPU's registers and shared memory. A multiprocessor
// hides the time of memory behind the other threads that it holds, and it holds as many groups as
// those two leave room for. As in cost.h, an objection is empty if there is none.
#pragma once

#include <string>

#include "jit/fusion/stage/proof_context.h"

namespace sarek::jit {

// To a stage that would spill although no member does, or that is large and would keep far fewer
// threads resident than any of its members.
std::string object_to_occupancy(ProofContext& proof, const Stage& stage);

// Whether a multiprocessor is still full of groups that take so much shared memory.
bool leaves_room_for_all(const backends::TargetInfo& target, const ir::Extents& threads,
                         uint64_t shared_bytes);

// Whether `rewritten` keeps as many threads resident as `original`, as far as registers go.
bool affords_registers(const ir::Kernel& original, const ir::Kernel& rewritten);

}  // namespace sarek::jit
