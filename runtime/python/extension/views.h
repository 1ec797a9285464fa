// The memory behind arrays, and transfers. Shapes and dtypes are Python's business.
#pragma once

#include "runtime/python/extension/state.h"

namespace sarek::python {

// Queue::native_memory() on the current stream. The caller counts the export first, so that another
// thread's launch is either waited for here, or waits itself.
NativeMemory native_memory(OpenDevice& device, const AnyBuffer& buffer);

}  // namespace sarek::python
