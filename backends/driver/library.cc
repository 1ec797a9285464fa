#include "backends/driver/library.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace sarek::backends::driver {

absl::Status explain_by(std::span<const NamedError> errors, const std::string& call, int result) {
  const auto error = std::ranges::find(errors, result, &NamedError::result);
  if (error == errors.end()) return absl::InternalError(absl::StrCat(call, ": error ", result));
  return {error->code, absl::StrCat(call, ": ", error->name)};
}

absl::StatusOr<Library> Library::open(const std::vector<std::string>& names, const char* what) {
  std::string cause;
  for (const std::string& name : names) {
    if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return Library(handle, name);
    // A library that is there but broken says more than one that is not there.
    const std::string message(absl::NullSafeStringView(dlerror()));
    if (cause.empty() ||
        !absl::StrContains(message, name.substr(name.rfind('/') + 1) + ": cannot open"))
      cause = message;
  }
  return absl::UnavailableError(absl::StrCat("cannot load ", what, " (", cause, ")"));
}

void* Library::find(const char* symbol) {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr && missing_.empty()) missing_ = symbol;
  return address;
}

absl::Status Library::status() const {
  if (missing_.empty()) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(path(), " is too old: it lacks ", missing_));
}

std::string Library::path() const {
  link_map* map = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return "";
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(map->l_name, error);
  return error ? map->l_name : real.string();
}

}  // namespace sarek::backends::driver
