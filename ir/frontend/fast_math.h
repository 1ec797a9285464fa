// What a source's build options let its f32 arithmetic give up for speed.
#pragma once

#include "ir/operations.h"
#include "ir/source.h"

namespace sarek::ir::frontend {

struct FastMath {
  static FastMath of(const Source& source);

  Accuracy of_function(Math function) const;

  Accuracy functions = Accuracy::kAccurate;
  Accuracy intrinsics = Accuracy::kApproximate;  // __expf, native_exp and so on.
  Accuracy division = Accuracy::kAccurate;
  Accuracy roots = Accuracy::kAccurate;
};

}  // namespace sarek::ir::frontend
