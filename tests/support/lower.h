#pragma once

#include <stdexcept>
#include <string>

#include "ir/frontend/frontend.h"

namespace sarek::test {

// The IR of a source's first kernel. Throws, which fails the test, if there is none.
inline ir::Kernel lower(const std::string& text, ir::Dialect dialect = ir::Dialect::kCuda,
                        bool contract = true) {
  auto kernels =
      ir::translate({.text = text, .path = "test", .dialect = dialect, .contract = contract});
  const absl::Status status =
      kernels.ok() ? kernels->kernels.at(0).kernel.status() : kernels.status();
  if (!status.ok()) throw std::runtime_error(status.ToString() + "\n" + text);
  return *std::move(kernels->kernels.at(0).kernel);
}

}  // namespace sarek::test
