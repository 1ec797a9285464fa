// Stages that use shared memory in turn, or in different groups, can all start their arrays at one
// address. On a GPU the fused kernel then needs what its largest stage does, and not the sum.
#pragma once

#include <span>
#include <vector>

#include "jit/fusion/stage/stage.h"

namespace sarek::jit {

// Of the arrays that can be overlaid: the static shared ones, but for the targets of 64-bit
// atomics, which GLSL could not apply to an array of mixed types.
uint64_t count_overlayable_bytes(const ir::Kernel& kernel);

// Whether to overlay the arrays of these stages, in groups of `threads`. If so, it takes what that
// saves off `all`, which has the sum of their demands, or of one of each that share a body.
bool plan_overlay(const backends::TargetInfo& target, std::span<const StagePtr> stages,
                  const ir::Extents& threads, Demands& all);

// The kernel's arrays from `first` up to `end`.
struct ArrayRange {
  ir::ArrayId first;
  ir::ArrayId end;
};

// Moves the ranges' arrays into a new one, where each range starts at the beginning. The old ones
// are left unused.
void overlay_arrays(ir::Kernel& kernel, std::span<const ArrayRange> ranges);

}  // namespace sarek::jit
