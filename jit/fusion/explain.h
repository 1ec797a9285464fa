// What users are told of a fusion.
#pragma once

#include <vector>

#include "jit/fusion/fuser.h"
#include "policy/explain.h"

namespace sarek::jit {

using Decisions = std::vector<policy::Decision>;

// Adds one for each member after the first.
void explain_fusion(const Fuser& fuser, const FusionGroup& group, const Fusion& fusion,
                    Decisions& decisions);

// For a group that its verdicts would allow.
policy::Decision explain_unfused(const FusionGroup& group, std::string reason,
                                 std::string remedy = "");

// Why `next` has not joined the members. A remedy that takes proofs to find is left to Remedies.
policy::Decision explain_refusal(Members members, const Launch& next,
                                 const GroupBuilder::Outcome& outcome);

}  // namespace sarek::jit
