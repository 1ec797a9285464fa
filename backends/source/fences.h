// Fences that reach beyond a group, for OpenCL and Vulkan. There neither the host nor another
// device may touch a buffer while a kernel runs, so the system's scope holds no more than the
// device's.
#pragma once

#include "ir/kernel.h"

namespace sarek::backends::source {

bool is_device_fence(const ir::Stmt& stmt);

// Whether such a fence can make a difference. Groups tell each other that something is ready
// by an atomic or a volatile access to a buffer. Without one, what the fence orders is a data race.
bool has_observable_fence(const ir::Kernel& kernel);

// Makes volatile the stores to buffers that may precede such a fence, and the loads that may follow
// one, so that they pass a cache that other groups do not share. Pointers must be flat.
ir::Kernel bypass_caches_at_fences(ir::Kernel kernel);

// For a processor whose driver drops fences: an atomic is one, wherever it points. This may add a
// word of shared memory.
ir::Kernel back_fences_with_atomics(ir::Kernel kernel);

// Mesa 22's llvmpipe takes a fence for a barrier, and loses threads if they pass unequally many. A
// group's threads share a core there, so it is enough that the loads of buffers become volatile.
// With `also_shared`, shared memory in loops is no longer volatile, since GLSL spells that with a
// fence. Pointers must be flat.
ir::Kernel without_fences_in_loops(ir::Kernel kernel, bool also_shared);

}  // namespace sarek::backends::source
