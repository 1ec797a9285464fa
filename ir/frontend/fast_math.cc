#include "ir/frontend/fast_math.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace sarek::ir::frontend {

// As with nvcc, an option of its own overrides what --use_fast_math implies.
FastMath FastMath::of(const Source& source) {
  const auto has = [&](const std::string& flag) {
    return std::ranges::count(source.flags, flag) != 0;
  };
  const auto is_on = [&](const char* name, bool otherwise) {
    return has(absl::StrCat(name, "=true")) || (otherwise && !has(absl::StrCat(name, "=false")));
  };
  FastMath result;
  if (has("-cl-fast-relaxed-math")) result.functions = Accuracy::kApproximate;
  const bool is_fast = has("-use_fast_math");
  if (is_on("-ftz", is_fast)) result.intrinsics = Accuracy::kFlushing;
  if (is_fast) result.functions = result.intrinsics;
  if (!is_on("-prec-div", !is_fast))
    result.division = is_fast ? result.intrinsics : Accuracy::kRelaxed;
  if (!is_on("-prec-sqrt", !is_fast)) result.roots = result.intrinsics;
  return result;
}

// An approximate power takes no negative base. A flushing one does, except on CUDA, where that is
// what the option has always given.
Accuracy FastMath::of_function(Math function) const {
  return function == Math::kPow && functions == Accuracy::kApproximate ? Accuracy::kAccurate
                                                                       : functions;
}

}  // namespace sarek::ir::frontend
