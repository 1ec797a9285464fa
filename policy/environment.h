// What the process's environment variables ask for.
#pragma once

#include <bitset>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace sarek::policy {

// The items of SAREK_OPT_DISABLE.
enum class Item : uint8_t {
  kWindow,
  kEpilogue,
  kThread,
  kGroup,
  kPrologue,
  kScratchpad,
  kBoundary,
  kHorizontal,
  kLastGroup,
  kTiling,
  kTemporaries,
  kCrossKernelContraction,
};

// When fused kernels are compiled.
enum class Compilation : uint8_t { kBackground, kSynchronous, kFrozen };

// Reads SAREK_COMPILE anew. Warns, once in a process, of a value that it does not understand.
Compilation compilation_from_environment();

// Where compiled kernels are kept.
struct CacheSettings {
  // Reads the variables anew. Warns, once in a process, of a size that it does not understand.
  static CacheSettings from_environment();

  std::filesystem::path folder;  // Empty if there is none.
  uint64_t max_bytes = 0;
};

// What the interpreter does beyond checking bounds.
struct InterpreterSettings {
  // Reads the variables anew. Warns, once in a process, of a value that it does not understand.
  static InterpreterSettings from_environment();

  bool finds_races = false;
  uint64_t shuffle_seed = 0;  // With 0, groups and threads run in order.
  // After this many turns that change no memory, nothing is thought to end a waiting loop.
  uint64_t max_idle_turns = 1 << 22;
};

// Whether SAREK_CPU_ISA, read anew, keeps the CPU device to AVX2. Warns, once in a process, of a
// value that it does not understand.
bool limits_cpu_to_avx2();

// What SAREK_CPU_CACHE_KIB, read anew, says that each core has to itself. 0 if it is not set. Warns
// likewise.
uint64_t cpu_cache_bytes();

inline constexpr uint32_t kMaxCpuThreads = 1024;
// What SAREK_CPU_THREADS, read anew, says. 0 if it is not set. Warns likewise.
uint32_t cpu_threads();

// Where SAREK_CAPTURE, read anew, has launches written. Empty if nowhere.
std::filesystem::path capture_folder();

// Where SAREK_PROFILE, read anew, has a profile's records appended. Empty if nowhere.
std::filesystem::path profile_file();

// Both print a line. The second is for what a variable has asked for.
void warn(const std::string& warning);
void tell(const std::string& news);

class Environment {
 public:
  // Reads the variables, and prints their warnings, on the first call only.
  static const Environment& of_process();

  Environment() = default;
  Environment(absl::string_view disable_list, absl::string_view explain_setting,
              absl::string_view verify_setting = "");

  bool disables(Item item) const { return disabled_[static_cast<size_t>(item)]; }
  std::string disabled_items() const { return disabled_.to_string(); }
  bool explains() const { return explains_; }
  bool explains_detail() const { return explains_detail_; }
  bool verifies() const { return verifies_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  bool read_switch(const char* name, absl::string_view setting);

  std::bitset<12> disabled_;
  bool explains_ = false;
  bool explains_detail_ = false;
  bool verifies_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace sarek::policy
