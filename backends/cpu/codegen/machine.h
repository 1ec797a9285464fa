// The processor that code is made for.
#pragma once

#include <string>

#include "backends/host/math_library.h"

namespace sarek::backends::cpu {

struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;
  VectorIsa isa;
  bool has_vnni = false;  // For vectors of that width.
};

}  // namespace sarek::backends::cpu
