// The meetings of two accesses as an integer set, for isl. It specialises every value that it
// reads.
#pragma once

#include "ir/affine/dependence.h"

namespace sarek::ir::affine {

// Nothing if the set is empty. What is not affine is taken to allow anything.
std::optional<Collision> solve_meetings(const Footprint& earlier, const Footprint& later,
                                        Scope scope);

}  // namespace sarek::ir::affine
