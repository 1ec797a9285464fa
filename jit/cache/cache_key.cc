#include "jit/cache/cache_key.h"

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/frontend/includes.h"
#include "ir/rewrite.h"
#include "ir/text/text.h"
#include "jit/cache/digest.h"

namespace sarek::jit {
namespace {

namespace fs = std::filesystem;

// Digests every file that a source could include. Only the device's compiler knows which
// conditions hold and which candidate it takes, so all of them count. A header that is in none of
// the source's folders is the compiler's own.
class IncludeScan {
 public:
  explicit IncludeScan(const ir::Source& source) : source_(source) {
    scan(source.text, source.path);
    for (const auto& [name, text] : source.headers) scan(text, source.path);
  }

  std::optional<std::string> digest() const {
    return is_complete_ ? std::optional(digest_) : std::nullopt;
  }

 private:
  void scan(const std::string& text, const fs::path& path) {
    digest_ = digest_of({digest_, text});
    const std::optional<std::set<std::string>> names = ir::included_names(text);
    is_complete_ = is_complete_ && names;
    if (!is_complete_) return;
    for (const std::string& name : *names) follow(name, path.parent_path());
  }

  void follow(const std::string& name, const fs::path& beside) {
    // Some OpenCL compilers also search the working folder.
    std::vector<fs::path> folders = {beside, fs::path(source_.path).parent_path(), "."};
    folders.insert(folders.end(), source_.include_directories.begin(),
                   source_.include_directories.end());
    for (const fs::path& folder : folders) {
      std::error_code error;
      const fs::path file = fs::canonical(folder / name, error);
      const bool exists = !error && fs::is_regular_file(file, error);
      digest_ = digest_of({digest_, exists ? "found" : "absent"});
      if (!exists || !seen_.insert(file).second) continue;
      std::ostringstream text;
      text << std::ifstream(file, std::ios::binary).rdbuf();
      scan(text.str(), folder / name);
    }
  }

  const ir::Source& source_;
  std::set<fs::path> seen_;
  std::string digest_;
  bool is_complete_ = true;
};

std::optional<std::string> content_of(const ir::NativeCode& native) {
  std::optional<std::string> digest = IncludeScan(native.source).digest();
  if (!digest) return std::nullopt;
  // The path is there for __FILE__.
  digest = digest_of({*digest, native.source.path, absl::StrCat(native.source.architecture)});
  for (const auto* list : {&native.source.defines, &native.source.include_directories,
                           &native.source.flags, &native.entries, &native.skipped_headers}) {
    for (const std::string& item : *list) digest = digest_of({*digest, item});
    digest = digest_of({*digest});
  }
  for (const auto& [name, text] : native.source.headers) digest = digest_of({*digest, name, text});
  return digest;
}

// Moving a source, or adding a comment to it, changes no code.
std::string content_of(ir::Kernel kernel) {
  kernel.files.clear();
  ir::rewrite_statements(kernel.body, [](ir::Stmt stmt, ir::Body& out) {
    stmt.location = {};
    out.push_back(std::move(stmt));
  });
  return ir::print(kernel);
}

std::string describe(const backends::CompileOptions& options) {
  // A new member stops these bindings from compiling, so that it cannot be left out.
  const auto& [variant, may_contract, defects] = options;
  const auto& [group_size, small_ids, facts, max_threads, in_lockstep] = variant;
  const auto& [apart_views, small_numbers, aligned_views] = facts;
  const auto& [contracts, splits_fma, cuts_loops] = defects;
  const auto [x, y, z] = group_size.value_or(ir::Extents{0, 0, 0});
  std::string text =
      absl::StrCat(x, " ", y, " ", z, " ", max_threads, " ", apart_views.bits(), " ");
  for (const bool flag : {small_ids, in_lockstep, small_numbers, aligned_views, may_contract,
                          contracts, splits_fma, cuts_loops})
    text += flag ? '1' : '0';
  return text;
}

std::optional<std::string> key_for(const backends::TargetInfo& target, absl::string_view what,
                                   absl::string_view content) {
  if (target.fingerprint.empty() || build_id().empty()) return std::nullopt;
  return digest_of({build_id(), target.backend, target.fingerprint, what, content});
}

}  // namespace

std::optional<std::string> binary_key(const backends::TargetInfo& target, const ir::Kernel& kernel,
                                      const backends::CompileOptions& options) {
  if (target.fingerprint.empty()) return std::nullopt;
  const std::optional<std::string> content =
      kernel.native ? content_of(*kernel.native) : content_of(kernel);
  return content ? key_for(target, describe(options), *content) : std::nullopt;
}

std::optional<std::string> probe_key(const backends::TargetInfo& target) {
  return key_for(target, "probe", "");
}

}  // namespace sarek::jit
