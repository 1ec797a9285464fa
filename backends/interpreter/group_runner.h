#pragma once

#include "backends/backend.h"
#include "backends/interpreter/program.h"
#include "policy/environment.h"

namespace sarek::backends::interpreter {

// Runs the groups one after another, and stops at the first fault. A group's threads take turns at
// barriers, atomics and volatile accesses, so one that waits for another lets it run.
absl::Status run_groups(const Program& program, const Dispatch& dispatch,
                        const policy::InterpreterSettings& settings);

}  // namespace sarek::backends::interpreter
