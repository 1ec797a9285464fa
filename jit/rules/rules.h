// The fusion rules, each a condition and then a rewrite. None is given a kernel that is passed
// through, or whose groups talk to each other.
#pragma once

#include "jit/rules/inquiry.h"

namespace sarek::jit {

// `consumer`'s thread i runs right after the store of element i, in the thread that stored it.
Joint join_as_epilogue(Inquiry& inquiry, const StagePtr& producer, const StagePtr& consumer);

// The thread and group rules. An affine map places one stage's threads on the other's.
struct Sharing {
  bool by_thread = true;  // Dependences may stay within threads.
  bool by_group = true;   // Or within groups, with a barrier between the stages.
  // Otherwise threads with one id share. Its isl problem pins what it reads.
  std::optional<ir::affine::Partition> partition = std::nullopt;
  bool second_hosts = false;  // With a partition: it is of the two in reverse order.
};
Joint share_threads(Inquiry& inquiry, const StagePtr& first, const StagePtr& second,
                    const Sharing& sharing);
// For Sharing::partition.
std::optional<ir::affine::Partition> find_partition(Inquiry& inquiry, const StagePtr& host,
                                                    const StagePtr& guest);

// Each of `consumer`'s loads computes what `producer` stores there.
Joint recompute_producer(Inquiry& inquiry, const StagePtr& producer, const StagePtr& consumer);

// By the quick tests alone. False is certain.
bool may_depend(Inquiry& inquiry, const StagePtr& first, const StagePtr& second);
// The first dependence between two stages. Nothing if it is proved that there is none.
std::optional<std::string> find_dependence(Inquiry& inquiry, const StagePtr& first,
                                           const StagePtr& second);
// The horizontal rule, for independent stages: each takes a range of groups.
StagePtr place_side_by_side(Recipes& recipes, std::span<const StagePtr> stages);

// These keep a stage's meaning, and return it if they do not apply.

// Gives each iteration of a grid-stride loop a thread, if they are independent.
StagePtr flatten_grid_stride(Inquiry& inquiry, const StagePtr& stage);
// Keeps what a thread stores or loads for its later loads, and drops the stores that it overwrites.
// That is not worth a proof for each value, so it asks isl only if it `may_pin`.
StagePtr forward_values(Inquiry& inquiry, const StagePtr& stage, bool may_pin);

// By parameter: whether the stage stores through it, and never loads what it has so stored.
std::vector<bool> find_unread_stores(const Stage& stage, Members members);
// Drops the stores through some parameters, and then the parameters that are of no use.
StagePtr drop_stores(Recipes& recipes, const StagePtr& stage, const std::vector<bool>& dropped);

// Adds those among the stage's members.
void find_twins(Inquiry& inquiry, const Stage& stage, Twins& twins);
// For each parameter, the first that has the same value.
std::vector<ir::VarId> pair_twins(const Stage& stage, const Twins& twins);
StagePtr merge_twins(Recipes& recipes, const StagePtr& stage,
                     const std::vector<ir::VarId>& stand_ins);

}  // namespace sarek::jit
