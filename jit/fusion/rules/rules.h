// The fusion rules, each a condition and then a rewrite. None is given a kernel that is passed
// through, or whose groups talk to each other.
#pragma once

#include "jit/fusion/rules/placement.h"

namespace sarek::jit {

// `consumer`'s thread i runs right after the store of element i, in the thread that stored it.
Joint join_as_epilogue(ProofContext& proof, const StagePtr& producer, const StagePtr& consumer);

// The same for a consumer whose threads must first be numbered by its elements: one with several
// dimensions, or with several elements for each thread. Its own ids may then take divisions to
// find.
Joint join_elements_as_epilogue(ProofContext& proof, const StagePtr& producer,
                                const StagePtr& consumer);

// The thread and group rules. An affine map places one stage's threads on the other's.
struct Sharing {
  bool by_thread = true;  // Dependences may stay within threads.
  bool by_group = true;   // Or within groups, with a barrier between the stages.
  // Otherwise threads with one id share. Its isl problem specialises what it reads.
  std::optional<ir::affine::Partition> partition = std::nullopt;
  bool second_is_base = false;  // With a partition: it is of the two in reverse order.
  std::optional<Placement> placement = std::nullopt;  // In place of either.
};
Joint share_threads(ProofContext& proof, const StagePtr& first, const StagePtr& second,
                    const Sharing& sharing);
// Why its threads could not go on to other work when they are done. Empty if they can.
std::string object_to_going_first(const Operand& first);
// For Sharing::partition.
std::optional<ir::affine::Partition> find_partition(ProofContext& proof, const StagePtr& base,
                                                    const StagePtr& mapped);

// Each of `consumer`'s loads computes what `producer` stores there.
Joint recompute_producer(ProofContext& proof, const StagePtr& producer, const StagePtr& consumer);

// Each group of `consumer` first runs `producer`, which has one group, into shared memory. One of
// them also makes the producer's own stores, if it `keeps_stores`. Otherwise a consumer that needs
// nothing of the producer stays as it is.
Joint recompute_in_each_group(ProofContext& proof, const StagePtr& producer,
                              const StagePtr& consumer, bool keeps_stores);

// Each group of `consumer` first runs the threads of `producer` that it needs, into shared memory.
Joint recompute_with_halo(ProofContext& proof, const StagePtr& producer, const StagePtr& consumer);

// Each of `boundary`'s stores runs in the threads of `producer` that lie along that edge.
Joint fold_boundary(ProofContext& proof, const StagePtr& producer, const StagePtr& boundary,
                    bool may_add_barriers);

// `consumer`, which has one group, runs in whichever group of `producer` finishes last. The groups
// of the result talk, so it is an operand only for this rule, for recompute_in_each_group() and for
// place_side_by_side().
Joint finish_in_last_group(ProofContext& proof, const StagePtr& producer, const StagePtr& consumer);

// By the quick tests alone. False is certain.
bool may_depend(ProofContext& proof, const StagePtr& first, const StagePtr& second);
// The first dependence between two stages. Nothing if it is proved that there is none.
std::optional<Conflict> find_dependence(ProofContext& proof, const StagePtr& first,
                                        const StagePtr& second);
// The horizontal rule, for independent stages: each takes a range of groups.
StagePtr place_side_by_side(LazyKernels& lazy_kernels, std::span<const StagePtr> stages);

// These keep a stage's meaning, and return it if they do not apply.

// Gives each iteration of a grid-stride loop a thread, if they are independent.
StagePtr flatten_grid_stride(ProofContext& proof, const StagePtr& stage);
// Gives a thread to each of the elements that one works on in the same way, if they are
// independent. The result's groups may exceed the device's limit, so it is only for running within
// other threads.
StagePtr split_threads(ProofContext& proof, const StagePtr& stage);
// Numbers the threads along x alone, in the order of the elements that `store` writes, and spells
// the indices that follow that order by the new id. The result has groups of one thread, and is
// only for running within other threads. If it `is_recomputed`, it must run only for elements that
// are stored.
StagePtr linearise(ProofContext& proof, const StagePtr& stage, const ir::Access& store,
                   bool is_recomputed);
// Spells the indices of loads through the parameters from `first_parameter` on without their
// divisions, where the guards decide those. It specialises the divisors.
StagePtr resolve_quotients(ProofContext& proof, const StagePtr& stage, ir::VarId first_parameter);
// Keeps what a thread stores or loads for its later loads, and drops the stores that it overwrites.
// That is not worth a proof for each value, so it asks isl only if it `may_specialise`.
StagePtr forward_values(ProofContext& proof, const StagePtr& stage, bool may_specialise);

// By parameter: whether the stage stores through it, and never loads what it has so stored.
std::vector<bool> find_unread_stores(const Stage& stage, Members members);
// Drops the stores through some parameters, and then the parameters that are of no use.
StagePtr drop_stores(LazyKernels& lazy_kernels, const StagePtr& stage,
                     const std::vector<bool>& dropped);

// Moves loads in front of the stores to other views that precede them, so that a GPU waits for them
// all at once. `alike` have one kernel, and so have the results.
std::vector<StagePtr> hoist_loads(LazyKernels& lazy_kernels, std::span<const StagePtr> alike,
                                  Members members);

// Adds those among the stage's members.
void find_equal_arguments(ProofContext& proof, const Stage& stage, EqualArguments& equal_arguments);
// For each parameter, the first that has the same value.
std::vector<ir::VarId> number_equal_arguments(const Stage& stage,
                                              const EqualArguments& equal_arguments);
StagePtr merge_equal_arguments(LazyKernels& lazy_kernels, const StagePtr& stage,
                               const std::vector<ir::VarId>& stand_ins);

}  // namespace sarek::jit
