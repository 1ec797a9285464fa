#include "policy/environment.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace sarek::policy {
namespace {

// In the order of Item.
constexpr std::array<absl::string_view, 8> kItemNames = {
    "window",   "epilogue",   "thread",      "group",
    "prologue", "horizontal", "temporaries", "cross-kernel-contraction"};

absl::string_view variable(const char* name) { return absl::NullSafeStringView(std::getenv(name)); }

}  // namespace

Environment::Environment(absl::string_view disable_list, absl::string_view explain_setting) {
  std::string list = absl::AsciiStrToLower(disable_list);
  std::erase_if(list, absl::ascii_isspace);
  for (const absl::string_view item : absl::StrSplit(list, ',', absl::SkipEmpty())) {
    if (const auto* name = std::ranges::find(kItemNames, item); name != kItemNames.end()) {
      disabled_.set(name - kItemNames.begin());
      continue;
    }
    std::string warning = absl::StrCat("SAREK_OPT_DISABLE: ignoring the unknown item '", item,
                                       "'; the valid ones are ", absl::StrJoin(kItemNames, ", "));
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
  }

  explain_setting = absl::StripAsciiWhitespace(explain_setting);
  if (!explain_setting.empty() && !absl::SimpleAtob(explain_setting, &explains_)) {
    warnings_.push_back(
        absl::StrCat("SAREK_EXPLAIN: ignoring '", explain_setting, "'; use 1 or 0"));
  }
}

const Environment& Environment::of_process() {
  // Never destroyed: queues may still issue work while the process exits.
  static const Environment* const environment = [] {
    const auto* read = new Environment(variable("SAREK_OPT_DISABLE"), variable("SAREK_EXPLAIN"));
    for (const std::string& warning : read->warnings()) {
      std::fprintf(stderr, "sarek: warning: %s\n", warning.c_str());
    }
    return read;
  }();
  return *environment;
}

}  // namespace sarek::policy
