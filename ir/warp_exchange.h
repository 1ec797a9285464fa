// Whether a kernel relies on its warps to run in lockstep, as tree sums do that leave out their
// last barriers. That is a data race, but GPUs forgive it, so programs ship it.
//
// Lockstep is dear where it is emulated, and a proof that a kernel does without fails for many that
// do: scans, sorts and transforms. So this looks for a witness. It runs the computation of the
// shared addresses, warp by warp, with sample values for arguments and memory, and steers the
// branches that depend on those until every access has run.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir {

// Whether two lanes of a warp touch one byte of shared memory with nothing to order them, in groups
// of this shape. A volatile access whose address depends on samples is taken to.
bool exchanges_within_warps(const Kernel& kernel, const Extents& threads);

}  // namespace sarek::ir
