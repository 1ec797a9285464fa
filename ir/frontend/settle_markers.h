// A draft has markers for the values that depend on the whole kernel; see draft.h.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir::frontend {

// Replaces each marker, once memory is settled. Throws Unsupported.
Kernel settle_markers(Kernel kernel);

}  // namespace sarek::ir::frontend
