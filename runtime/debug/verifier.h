// What SAREK_VERIFY does.
#pragma once

#include "jit/fusion/fusion.h"
#include "runtime/execute/executor.h"

namespace sarek::detail {

// Runs the members and the fused launch on copies of what `executor`'s earlier work leaves in their
// views, and prints the outcome. Fails, with the first element that differs, only if one does.
absl::Status verify_fusion(Executor& executor, jit::Members members, const jit::Fusion& fusion,
                           const jit::Launch& fused);

}  // namespace sarek::detail
