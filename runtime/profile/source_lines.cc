#include "runtime/profile/source_lines.h"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace sarek::detail {
namespace {

constexpr uint32_t kMaxQuotedLines = 60;
constexpr size_t kMaxQuotedColumns = 400;

// The compiler may have found a file by a relative path that is kept by an absolute one.
const std::string* find_text(const SourceLines::Files& files, const std::string& file) {
  if (const auto exact = files.find(file); exact != files.end()) return &exact->second;
  std::string tail = std::filesystem::path(file).lexically_normal();
  while (tail.starts_with("../")) tail.erase(0, 3);
  for (const auto& [path, text] : files) {
    const std::string whole = std::filesystem::path(path).lexically_normal();
    if (whole == tail || whole.ends_with("/" + tail)) return &text;
  }
  return nullptr;
}

}  // namespace

void SourceLines::add(const jit::Kernel& kernel, std::shared_ptr<const Files> files) {
  const MutexLock lock(mutex_);
  files_.insert({kernel.policy_id}, std::move(files));
}

nlohmann::json SourceLines::quote(const jit::Kernel& kernel, const std::string& file,
                                  uint32_t first, uint32_t last) {
  std::shared_ptr<const Files> files;
  if (const MutexLock lock(mutex_); const auto* known = files_.find({kernel.policy_id}))
    files = *known;
  std::vector<std::string> lines;
  const std::string* const kept = files ? find_text(*files, file) : nullptr;
  std::istringstream in_memory(kept != nullptr ? *kept : "");
  std::ifstream on_disk;
  if (std::error_code error; kept == nullptr && std::filesystem::is_regular_file(file, error))
    on_disk.open(file);
  std::istream& text = kept != nullptr ? static_cast<std::istream&>(in_memory) : on_disk;
  std::string line;
  for (uint32_t number = 1; number <= last && std::getline(text, line); ++number) {
    if (number >= first)
      lines.emplace_back(absl::StripSuffix(line, "\r").substr(0, kMaxQuotedColumns));
  }
  return {{"file", std::filesystem::path(file).lexically_normal().string()},
          {"first", first},
          {"lines", lines}};
}

nlohmann::json SourceLines::at(const jit::Kernel& kernel, const std::string& place) {
  const size_t colon = place.rfind(':');
  uint32_t line = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(place.substr(colon + 1), &line))
    return quote(kernel, place, 0, 0);
  return quote(kernel, place.substr(0, colon), line, line);
}

// The file of its last store is most likely its own, and not that of a function that it calls.
nlohmann::json SourceLines::around_accesses(const jit::Kernel& kernel) {
  ir::Location anchor;
  for (const ir::Access& access : kernel.accesses) {
    if (access.writes || anchor.line == 0) anchor = access.stmt->location;
  }
  if (anchor.line == 0 || anchor.file >= kernel.ir.files.size()) return quote(kernel, "", 0, 0);
  uint32_t first = anchor.line;
  for (const ir::Access& access : kernel.accesses) {
    const ir::Location& own = access.stmt->location;
    if (own.file == anchor.file && own.line != 0 && own.line + kMaxQuotedLines > anchor.line)
      first = std::min<uint32_t>(first, own.line);
  }
  return quote(kernel, kernel.ir.files[anchor.file], std::max(first, 3U) - 2, anchor.line + 1);
}

}  // namespace sarek::detail
