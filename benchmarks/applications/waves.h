// Sound in a box, on a staggered 3-D grid: two stencils in place, a wall and a source at each step.
#pragma once

#include "benchmarks/applications/application.h"

namespace sarek::applications {

// A pass is eight steps on `size` cubed cells, and a read of one line of them. The size is at
// least 4.
Recipe waves(int size);

}  // namespace sarek::applications
