// Stands in for the front end in a build without Clang.
#include "absl/strings/str_cat.h"
#include "ir/frontend/device_pass.h"
#include "ir/frontend/frontend.h"
#include "ir/frontend/includes.h"

namespace sarek::ir {

absl::StatusOr<Translation> translate(const Source& source) {
  return absl::UnimplementedError(
      absl::StrCat(source.path, ": this build has no Clang front end (SAREK_FRONTEND=OFF), so it ",
                   "loads only IR text. 'sarek compile' in a full build writes that."));
}

absl::StatusOr<Translation> translate_instance(const Source& source, const std::string& /*name*/) {
  return translate(source);
}

absl::StatusOr<std::vector<UnitCode>> run_device_pass(std::span<const UnitSource> /*units*/) {
  return translate({}).status();
}

std::optional<std::set<std::string>> included_names(const std::string& /*text*/) {
  return std::nullopt;
}

}  // namespace sarek::ir
