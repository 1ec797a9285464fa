#include "policy/report.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "policy/environment.h"

namespace sarek::policy {
namespace {

// Empty if all went well.
std::string add_to_file(const char* path, LaunchCounts counts) {
  const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return std::strerror(errno);
  const absl::Cleanup closing = [&] { close(file); };
  std::array<char, 256> held;
  const ssize_t size = flock(file, LOCK_EX) == 0 ? pread(file, held.data(), held.size(), 0) : -1;
  if (size < 0) return std::strerror(errno);
  if (size != 0) {
    auto before = nlohmann::json::parse(held.data(), held.data() + size, nullptr, false);
    if (!before.is_object() || !before["submitted"].is_number_unsigned() ||
        !before["issued"].is_number_unsigned())
      return "it holds something other than a report";
    counts.submitted += before["submitted"].get<uint64_t>();
    counts.issued += before["issued"].get<uint64_t>();
  }
  const std::string text =
      nlohmann::ordered_json{{"submitted", counts.submitted}, {"issued", counts.issued}}.dump() +
      "\n";
  const bool is_written = pwrite(file, text.data(), text.size(), 0) == std::ssize(text) &&
                          ftruncate(file, std::ssize(text)) == 0;
  return is_written ? "" : std::strerror(errno);
}

}  // namespace

void add_to_report(LaunchCounts counts) {
  const char* path = std::getenv("SAREK_REPORT");
  if (path == nullptr || *path == '\0' || (counts.submitted == 0 && counts.issued == 0)) return;
  if (const std::string problem = add_to_file(path, counts); !problem.empty())
    warn(absl::StrCat("SAREK_REPORT: cannot add to '", path, "': ", problem));
}

}  // namespace sarek::policy
