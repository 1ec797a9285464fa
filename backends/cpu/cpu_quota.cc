#include "backends/cpu/cpu_quota.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace sarek::backends::cpu {
namespace {

int64_t cpus_by_affinity() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

// Rounded up, so that all of the quota can be used. No quota reads as "max" or -1.
int64_t cpus_by_quota(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream both(group / "cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT64_MAX;
}

}  // namespace

int available_cpus(const std::filesystem::path& root) {
  int64_t cpus = cpus_by_affinity();
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // A line is "id:controllers:path". Version 2 names no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && std::ranges::count(controllers, "cpu") == 0) continue;
    // Every group above counts too, and a container may see its own group as the top one.
    std::filesystem::path group = root / "sys/fs/cgroup" / fields[1];
    for (const auto& part : std::filesystem::path(fields[2]))
      cpus = std::min(cpus, cpus_by_quota(group /= part.relative_path()));
  }
  return static_cast<int>(cpus);
}

}  // namespace sarek::backends::cpu
