// What a wait reports after a driver has ended a loop early. See DriverDefects::cuts_loops.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace sarek::backends::driver {

inline absl::Status cut_loop_error(absl::string_view kernel, absl::string_view which_driver) {
  return absl::AbortedError(absl::StrCat("kernel '", kernel, "' gave wrong results: this ",
                                         which_driver,
                                         " silently ends loops after 65,535 iterations in all. Use "
                                         "a newer driver, or another device"));
}

}  // namespace sarek::backends::driver
