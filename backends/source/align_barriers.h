// The IR asks only that a group's threads wait at the same barrier statement. OpenCL and Vulkan
// also want them to be in the same iteration of each loop around it.
#pragma once

#include "ir/kernel.h"

namespace sarek::backends::source {

enum class BarrierRule : uint8_t {
  kSameIteration,
  // Nor may a loop with a barrier go round once more for some threads, even if they then miss the
  // barrier. Drivers for processors count a barrier for each iteration, taken or not.
  kSameTripCount,
};

// Whether a run that is valid in the IR could break the rule. A branch on which threads would end
// up at different barriers does not count, since no valid run parts there.
bool may_break(const ir::Kernel& kernel, BarrierRule rule);

// Has such a kernel run in rounds, and leaves any other as it is.
ir::Kernel align_barriers(ir::Kernel kernel, BarrierRule rule);

}  // namespace sarek::backends::source
