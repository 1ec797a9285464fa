#pragma once

#include <filesystem>

namespace sarek::backends::cpu {

// How many threads this process can keep busy, by its affinity and its control groups' quotas.
// Tests give another `root` for /proc and /sys.
int available_cpus(const std::filesystem::path& root = "/");

}  // namespace sarek::backends::cpu
