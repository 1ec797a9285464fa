#include "policy/environment.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace sarek::policy {
namespace {

// In the order of Item.
constexpr std::array<absl::string_view, 12> kItemNames = {
    "window",   "epilogue",   "thread",     "group",  "prologue",    "scratchpad",
    "boundary", "horizontal", "last-group", "tiling", "temporaries", "cross-kernel-contraction"};

absl::string_view variable(const char* name) { return absl::NullSafeStringView(std::getenv(name)); }

// Absolute, unless it is empty.
std::filesystem::path path_in(const char* name) {
  std::error_code ignored;
  const std::filesystem::path chosen = std::string(variable(name));
  return chosen.empty() ? chosen : std::filesystem::absolute(chosen, ignored);
}

std::filesystem::path cache_folder() {
  if (std::filesystem::path chosen = path_in("SAREK_CACHE_DIR"); !chosen.empty()) return chosen;
  // The XDG specification has a relative path ignored.
  for (const auto& [name, below] :
       {std::pair{"XDG_CACHE_HOME", "sarek"}, {"HOME", ".cache/sarek"}}) {
    const std::filesystem::path base = std::string(variable(name));
    if (base.is_absolute()) return base / below;
  }
  return {};
}

uint64_t cache_bytes() {
  constexpr uint64_t kDefault = uint64_t{256} << 20;
  const absl::string_view given = absl::StripAsciiWhitespace(variable("SAREK_CACHE_MIB"));
  if (given.empty()) return kDefault;
  if (double mebibytes = 0;
      absl::SimpleAtod(given, &mebibytes) && mebibytes >= 0 && mebibytes < 0x1p40)
    return static_cast<uint64_t>(mebibytes * 0x1p20);
  static std::once_flag warned;
  std::call_once(
      warned, warn,
      absl::StrCat("SAREK_CACHE_MIB: ignoring '", given, "'; use a number, or 0 for no cache"));
  return kDefault;
}

}  // namespace

void tell(const std::string& news) { std::fprintf(stderr, "sarek: %s\n", news.c_str()); }
void warn(const std::string& warning) { tell("warning: " + warning); }

std::filesystem::path capture_folder() { return path_in("SAREK_CAPTURE"); }
std::filesystem::path profile_file() { return path_in("SAREK_PROFILE"); }

Compilation compilation_from_environment() {
  const std::string given =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(variable("SAREK_COMPILE")));
  if (given == "synchronous") return Compilation::kSynchronous;
  if (given == "frozen") return Compilation::kFrozen;
  if (static std::once_flag warned; !given.empty() && given != "background") {
    std::call_once(warned, warn,
                   absl::StrCat("SAREK_COMPILE: ignoring '", given,
                                "'; use background, synchronous or frozen"));
  }
  return Compilation::kBackground;
}

bool limits_cpu_to_avx2() {
  const std::string given =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(variable("SAREK_CPU_ISA")));
  if (static std::once_flag warned; !given.empty() && given != "native" && given != "avx2")
    std::call_once(warned, warn,
                   absl::StrCat("SAREK_CPU_ISA: ignoring '", given, "'; use native or avx2"));
  return given == "avx2";
}

uint64_t cpu_cache_bytes() {
  const absl::string_view given = absl::StripAsciiWhitespace(variable("SAREK_CPU_CACHE_KIB"));
  if (uint32_t kibibytes = 0;
      given.empty() || (absl::SimpleAtoi(given, &kibibytes) && kibibytes > 0))
    return uint64_t{kibibytes} << 10;
  static std::once_flag warned;
  std::call_once(
      warned, warn,
      absl::StrCat("SAREK_CPU_CACHE_KIB: ignoring '", given, "'; use a positive whole number"));
  return 0;
}

uint32_t cpu_threads() {
  const absl::string_view given = absl::StripAsciiWhitespace(variable("SAREK_CPU_THREADS"));
  if (uint32_t count = 0;
      given.empty() || (absl::SimpleAtoi(given, &count) && count <= kMaxCpuThreads))
    return count;
  static std::once_flag warned;
  std::call_once(warned, warn,
                 absl::StrCat("SAREK_CPU_THREADS: ignoring '", given,
                              "'; use a whole number up to ", kMaxCpuThreads));
  return 0;
}

InterpreterSettings InterpreterSettings::from_environment() {
  InterpreterSettings settings;
  const absl::string_view races = absl::StripAsciiWhitespace(variable("SAREK_RACES"));
  const absl::string_view seed = absl::StripAsciiWhitespace(variable("SAREK_SHUFFLE"));
  if (static std::once_flag warned;
      !races.empty() && !absl::SimpleAtob(races, &settings.finds_races))
    std::call_once(warned, warn, absl::StrCat("SAREK_RACES: ignoring '", races, "'; use 1 or 0"));
  if (static std::once_flag warned;
      !seed.empty() && !absl::SimpleAtoi(seed, &settings.shuffle_seed)) {
    settings.shuffle_seed = 0;
    std::call_once(warned, warn,
                   absl::StrCat("SAREK_SHUFFLE: ignoring '", seed, "'; use a seed, or 0 for none"));
  }
  return settings;
}

CacheSettings CacheSettings::from_environment() { return {cache_folder(), cache_bytes()}; }

Environment::Environment(absl::string_view disable_list, absl::string_view explain_setting,
                         absl::string_view verify_setting) {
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

  explains_detail_ = absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(explain_setting), "detail");
  explains_ = explains_detail_ || read_switch("SAREK_EXPLAIN", explain_setting);
  verifies_ = read_switch("SAREK_VERIFY", verify_setting);
}

bool Environment::read_switch(const char* name, absl::string_view setting) {
  setting = absl::StripAsciiWhitespace(setting);
  bool is_on = false;
  if (!setting.empty() && !absl::SimpleAtob(setting, &is_on))
    warnings_.push_back(absl::StrCat(name, ": ignoring '", setting, "'; use 1 or 0"));
  return is_on;
}

const Environment& Environment::of_process() {
  // Never destroyed: queues may still issue work while the process exits.
  static const Environment* const environment = [] {
    const auto* read = new Environment(variable("SAREK_OPT_DISABLE"), variable("SAREK_EXPLAIN"),
                                       variable("SAREK_VERIFY"));
    std::ranges::for_each(read->warnings(), warn);
    return read;
  }();
  return *environment;
}

}  // namespace sarek::policy
