// Clang names a lambda by its number in its function, and lays out its captures as its body uses
// them. Code under __CUDA_ARCH__ can change both, and the host would then launch another lambda, or
// pass it the wrong values.
#pragma once

#include "ir/frontend/parsed_unit.h"

namespace sarek::ir::frontend {

// Where that may have happened, it reads the unit as the host does. Each kernel in `unit.code` that
// takes a lambda gets the host's symbol for it, and an error if the two lay it out differently.
void agree_with_host(ParsedUnit& unit, const UnitSource& source);

}  // namespace sarek::ir::frontend
