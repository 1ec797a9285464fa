#pragma once

#include "backends/backend.h"
#include "backends/opencl/api.h"

namespace sarek::backends::opencl {

// The queue runs in order.
std::unique_ptr<Stream> make_stream(const Context& context, Owned<cl_command_queue> queue);

}  // namespace sarek::backends::opencl
