// The layers below report absl::Status. The API throws.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "sarek/error.h"

namespace sarek::detail {

template <typename... Pieces>
[[noreturn]] void fail(ErrorCode code, const Pieces&... pieces) {
  throw Error(code, absl::StrCat(pieces...));
}

ErrorCode code_of(const absl::Status& status);
void check(const absl::Status& status);

template <typename T>
T value_or_throw(absl::StatusOr<T> result) {
  check(result.status());
  return *std::move(result);
}

// Debian builds Abseil with a string_view of its own.
inline absl::string_view as_absl(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace sarek::detail
