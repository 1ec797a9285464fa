// Which pointers may be declared `restrict`. To a compiler that says more than that no other
// pointer touches the memory: it also says that no other thread does. NVRTC and PoCL then move the
// accesses across barriers, fences and atomics.
#pragma once

#include <vector>

#include "backends/target.h"

namespace sarek::backends::source {

// By parameter. It is true of one of `apart_views` unless the kernel may order two threads'
// accesses to that memory, of which one writes. Where the kernel may wait for a writer outside the
// launch, it takes the source's word as well.
std::vector<bool> find_restricted(const ir::Kernel& kernel, ParameterSet apart_views);

}  // namespace sarek::backends::source
