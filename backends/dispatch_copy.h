#pragma once

#include <algorithm>
#include <vector>

#include "backends/backend.h"

namespace sarek::backends {

// What a recording knows of one launch, to tell what has changed. Pointers must be addresses.
class DispatchCopy {
 public:
  explicit DispatchCopy(const Dispatch& dispatch)
      : code_(dispatch.code),
        geometry_(dispatch.geometry),
        parameters_(dispatch.parameters.begin(), dispatch.parameters.end()) {}

  bool has_code_of(const Dispatch& dispatch) const { return code_ == dispatch.code; }
  bool equals(const Dispatch& dispatch) const {
    return has_code_of(dispatch) && geometry_ == dispatch.geometry &&
           std::ranges::equal(parameters_, dispatch.parameters);
  }
  // The code is the same.
  void update(const Dispatch& dispatch) {
    geometry_ = dispatch.geometry;
    std::ranges::copy(dispatch.parameters, parameters_.begin());
  }

 private:
  const Code* code_;
  ir::Geometry geometry_;
  std::vector<std::byte> parameters_;
};

}  // namespace sarek::backends
