// The cost model: which fusions fit the device, and can be expected to pay. Each objection is a
// reason for users, and empty if there is none.
#pragma once

#include <string>

#include "jit/fusion/stage/proof_context.h"

namespace sarek::jit {

// Whether its launch's cost, rather than its work, is worth saving.
bool is_small(ProofContext& proof, const Stage& stage);

// Asked before any proof, which would take long for such a kernel.
std::string object_to_size(const Kernel& member);
std::string object_to_demands(const Engine& engine, const Demands& demands);
// `both` has the geometry and the demands of two stages in the same threads.
std::string object_to_sharing(ProofContext& proof, const Stage& both, const Stage& first,
                              const Stage& second, bool guards_barrier, bool is_at_edge);
// Two large stages with no dependence between them gain only what a later launch may make of it.
bool is_worth_pairing(ProofContext& proof, const Stage& first, const Stage& second);
std::string object_to_ranges(ProofContext& proof, std::span<const StagePtr> stages);

inline constexpr int64_t kMaxScratchpadBytes = 16 << 10;
bool gains_from_scratchpads(const Engine& engine);
// Of a producer of one group that each group of `consumer` would run, into so much shared memory.
std::string object_to_repeating(ProofContext& proof, const Stage& consumer, int64_t bytes);
// Each group of `both` would run so many threads of `producer`, of which `owned` replace the
// producer's own.
std::string object_to_halo(ProofContext& proof, const Stage& both, const Kernel& producer,
                           int64_t cells, int64_t owned);
// Each of `count` slices of `whole` repeats the work that they have in common.
bool is_worth_splitting(const ir::Kernel& whole, const ir::Kernel& slice, size_t count);
bool is_cheap_to_recompute(const Kernel& producer, size_t times);

// Whether the last of `producer`'s groups could run `consumer`, as far as the device and the counts
// of groups go.
bool suits_last_group(ProofContext& proof, const Stage& producer, const Stage& consumer);
std::string object_to_last_group(ProofContext& proof, const Stage& producer);

// Side by side: those that can share a body, and the shape of the groups.
std::vector<std::vector<StagePtr>> sort_by_body(std::span<const StagePtr> stages);
ir::Extents common_group_shape(std::span<const StagePtr> stages);

// Of two independent stages that are to share threads, because a third needs both.
std::string object_to_merging(ProofContext& proof, const Stage& first, const Stage& second);

}  // namespace sarek::jit
