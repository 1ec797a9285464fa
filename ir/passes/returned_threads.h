// For devices on which a thread that has returned does not by itself count as arrived at barriers.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir {

// Makes every thread of a group meet every barrier. This may add a word of shared memory.
Kernel keep_returned_threads(Kernel kernel);

// The general, slow way to that end.
Kernel run_in_rounds(Kernel kernel);

// Whether a thread may return while others of its group go on to a barrier.
bool may_return_alone(const Kernel& kernel);

// Whether a thread may return alone, or branch around a barrier that others wait at. Otherwise a
// group's threads meet all of their barriers together.
bool may_miss_a_barrier(const Kernel& kernel);

// Whether a thread may branch away from a barrier that others wait at, and work before it returns.
bool may_return_past_a_barrier(const Kernel& kernel);

}  // namespace sarek::ir
