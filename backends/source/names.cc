#include "backends/source/names.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace sarek::backends::source {
namespace {

constexpr size_t kMaxLength = 48;  // PoCL names files after kernels.

// Lower case, with no underscore at either end or beside another.
std::string plain(const std::string& hint) {
  std::string name;
  for (const char letter : hint.substr(0, kMaxLength)) {
    if (absl::ascii_isalnum(letter)) {
      name += absl::ascii_tolower(letter);
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  if (name.empty()) return "t";
  const bool is_reserved = absl::ascii_isdigit(name.front()) || absl::StartsWith(name + "_", "gl_");
  return is_reserved ? "v" + name : name;
}

}  // namespace

std::string Names::fresh(const std::string& hint) {
  const std::string stem = plain(hint);
  return absl::StrCat(stem, "_", ++counts_[stem]);
}

std::string entry_name(const ir::Kernel& kernel) { return plain(kernel.name) + "_sarek"; }

std::string EntryNames::next(const ir::Kernel& kernel) {
  const std::string name = entry_name(kernel);
  const int count = ++counts_[name];
  return count == 1 ? name : absl::StrCat(name, count);
}

std::string constant_symbol(const std::string& entry, ir::VarId parameter) {
  return absl::StrCat("sarek_constant_", parameter, "_of_", entry);
}

}  // namespace sarek::backends::source
