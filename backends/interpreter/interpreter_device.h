// The reference device: one thread at a time, with every access and barrier checked.
#pragma once

#include "backends/backend.h"
#include "policy/environment.h"

namespace sarek::backends::interpreter {

absl::StatusOr<std::unique_ptr<Device>> open_device();

// It is HostCode, so any device in this process can run it.
absl::StatusOr<std::unique_ptr<Code>> load_code(const std::string& ir_text,
                                                const policy::InterpreterSettings& settings);

}  // namespace sarek::backends::interpreter
