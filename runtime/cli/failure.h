#pragma once

#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace sarek::cli {

// main() prints the message and exits with 1.
template <typename... Pieces>
[[noreturn]] void fail(const Pieces&... pieces) {
  throw std::runtime_error(absl::StrCat(pieces...));
}

// Runs `function`, and puts `place` in front of any error's message.
template <typename Function>
auto at(const std::string& place, const Function& function) {
  try {
    return function();
  } catch (const std::runtime_error& error) {
    fail(place, ": ", error.what());
  }
}

}  // namespace sarek::cli
