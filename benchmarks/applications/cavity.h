// A flow solver with a multigrid cycle: many stencils, from the whole grid down to 4 x 4 cells.
#pragma once

#include "benchmarks/applications/application.h"

namespace sarek::applications {

// A pass is four steps on `size` x `size` cells, and a read that sets the next time step. The size
// is a power of two, and at least 4.
Recipe cavity(int size);

}  // namespace sarek::applications
