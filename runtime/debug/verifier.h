// What SAREK_VERIFY does.
#pragma once

#include "runtime/execute/epoch_stream.h"
#include "runtime/schedule/plan_node.h"

namespace sarek::detail {

// Runs a node's members and its steps on copies of what `stream`'s earlier work leaves in their
// views, and prints the outcome. Fails, with the first element that differs, only if one does.
absl::Status verify_fusion(EpochStream& stream, const PlanNode& node);

}  // namespace sarek::detail
