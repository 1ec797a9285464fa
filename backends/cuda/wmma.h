// Helpers that hold PTX's wmma instructions, so that emitted code needs no header.
#pragma once

#include <string>

#include "ir/stmt.h"

namespace sarek::backends::cuda {

struct WmmaHelper {
  std::string name;
  std::string text;
};

// It takes the fragment, the address and the stride. Pointers are to char.
WmmaHelper wmma_helper(const ir::MatrixAccess& access);
// It takes d, a, b and c.
WmmaHelper wmma_helper(const ir::MatrixMultiply& product);

// The first architecture that has it, such as 80.
int first_architecture_with(const ir::MatrixConfiguration& configuration);

}  // namespace sarek::backends::cuda
