// The GPU that CUDA C++ is emitted for.
#pragma once

#include <string>

#include "ir/source.h"

namespace sarek::backends::cuda {

struct Architecture {
  static Architecture amd(std::string gfx) { return {0, 0, std::move(gfx)}; }

  // HIP is CUDA C++ but for a few functions.
  bool is_hip() const { return !gfx.empty(); }

  int sm = ir::kPortableArchitecture;
  int nvrtc_version = 1300;  // 100 times the major one, plus the minor.
  std::string gfx = {};      // Such as "gfx90a:xnack-".
};

// A function that emitted code calls.
struct Helper {
  std::string name;
  std::string text = {};  // Its definition. Empty for a built-in.
};

}  // namespace sarek::backends::cuda
