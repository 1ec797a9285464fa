#include "runtime/profile/profile.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <nlohmann/json.hpp>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "policy/environment.h"
#include "runtime/profile/traffic.h"

namespace sarek::detail {
namespace {

constexpr size_t kMaxSizedSteps = 4096;  // Beyond these, sizes no longer tell steps apart.
constexpr uint64_t kMaxTimelineRuns = 20'000;
constexpr uint64_t kRunsPerComparison = 16;
constexpr std::chrono::seconds kLongestInterval{16};

// With one call, since other processes may append too.
void append_record(const std::filesystem::path& path, const std::string& line) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (static std::once_flag warned;
      file < 0 || ::write(file, line.data(), line.size()) != std::ssize(line))
    std::call_once(
        warned, policy::warn,
        absl::StrCat("SAREK_PROFILE: cannot add to '", path.string(), "': ", std::strerror(errno)));
  if (file >= 0) close(file);
}

}  // namespace

// Where the driver contracts, results depend on what is fused.
Profile::Profile(std::filesystem::path file, Device device, jit::Fuser& fuser, SourceLines& sources)
    : losses(fuser, sources),
      file_(std::move(file)),
      device_(std::move(device)),
      id_(absl::StrCat(getpid(), " ", Clock::now().time_since_epoch().count(), " ",
                       jit::next_id())),
      may_compare_(!fuser.backend.contracts),
      sources_(sources) {}

std::unique_ptr<Profile> Profile::from_environment(Device device, jit::Fuser& fuser,
                                                   SourceLines& sources) {
  std::filesystem::path file = policy::profile_file();
  if (file.empty()) return nullptr;
  return std::unique_ptr<Profile>(new Profile(std::move(file), std::move(device), fuser, sources));
}

uint32_t Profile::step_of(jit::Members members) {
  uint64_t sized = 0;
  uint64_t unsized = 1;
  for (const jit::Launch* member : members) {
    sized = absl::HashOf(sized, likeness_hash(*member));
    unsized = absl::HashOf(unsized, member->kernel->id);
  }
  const bool has_room = steps_.size() < kMaxSizedSteps || step_by_hash_.contains(sized);
  const auto [entry, is_new] = step_by_hash_.try_emplace(has_room ? sized : unsized, steps_.size());
  if (is_new) {
    Step& step = steps_.emplace_back(Step{{},
                                          std::vector<Times>(members.size()),
                                          std::vector<std::array<double, 2>>(members.size())});
    for (const jit::Launch* member : members) step.kernels.push_back(member->kernel);
  }
  return entry->second;
}

// Two come early, since the first must allocate what fusion does without.
bool Profile::wants_apart(jit::Members members) {
  const uint64_t earlier = steps_[step_of(members)].offers++;
  return may_compare_ && (earlier == 3 || earlier % kRunsPerComparison == 1);
}

void Profile::add_edges(uint32_t step, const jit::Launch& launch) {
  for (const bool writes : {false, true}) {
    for (size_t id = 0; id < launch.views.size(); ++id) {
      const jit::Kernel::ParameterUse& use = launch.kernel->uses[id];
      if (!launch.views[id].storage || !(writes ? use.writes : use.reads)) continue;
      const CacheKey key = {reinterpret_cast<uintptr_t>(launch.views[id].storage.get())};
      if (writes) {
        writers_[key] = step;
      } else if (const uint32_t* writer = writers_.find(key);
                 writer != nullptr && *writer != step) {
        ++edges_[{*writer, step}];
      }
    }
  }
}

Profile::Sample Profile::begin(jit::Members members, int member) {
  const uint32_t step = step_of(members);
  const bool is_together = member == Sample::kTogether;
  const size_t end = is_together ? members.size() : member + 1;
  for (size_t own = is_together ? 0 : member; own < end; ++own) {
    add_edges(step, *members[own]);
    steps_[step].bytes[own][is_together ? 1 : 0] += static_cast<double>(bytes_moved(*members[own]));
  }
  // The best of many runs would beat the best of a few.
  const bool is_repeat = std::exchange(steps_[step].last_ran_together, is_together) && is_together;
  return {step, member, !is_repeat, Clock::now()};
}

void Profile::end(const Sample& sample, double seconds) {
  Step& step = steps_[sample.step];
  Times& times = sample.member == Sample::kTogether ? step.together : step.apart[sample.member];
  if (times.calls++ == 0 || (sample.is_compared && seconds < times.best)) times.best = seconds;
  times.seconds += seconds;
  // A device takes a launch up once it has been issued and the one before is over.
  const double start = std::max(
      last_end_, std::chrono::duration<double>(sample.issued_at.time_since_epoch()).count());
  last_end_ = start + seconds;
  if (run_count_++ < kMaxTimelineRuns)
    runs_.push_back({sample.step, sample.member, start, seconds});
}

void Profile::write() {
  if (steps_.empty()) return;
  using Json = nlohmann::json;
  const auto spell = [](const Times& times) {
    return Json{{"calls", times.calls}, {"seconds", times.seconds}, {"best", times.best}};
  };
  Json record = {{"queue", id_},
                 {"device", device_.name},
                 {"cpu_threads", device_.cpu_threads},
                 {"losses", losses.to_json()},
                 {"edges", Json::array()},
                 {"runs", Json::array()}};
  for (const Step& step : steps_) {
    Json own = {{"together", spell(step.together)}};
    for (size_t member = 0; member < step.kernels.size(); ++member) {
      const jit::Kernel& kernel = *step.kernels[member];
      own["kernels"].push_back(kernel.ir.name);
      own["apart"].emplace_back(spell(step.apart[member]))["bytes"] = step.bytes[member][0];
      own["together_bytes"].push_back(step.bytes[member][1]);
      if (Json& quote = record["quotes"][kernel.ir.name]; quote.is_null())
        quote = sources_.around_accesses(kernel);
    }
    record["steps"].push_back(std::move(own));
  }
  for (const auto& [ends, count] : edges_)
    record["edges"].push_back({ends.first, ends.second, count});
  for (const Run& run : std::exchange(runs_, {}))
    record["runs"].push_back({run.step, run.member, run.start, run.seconds});
  // Names and sources need not be UTF-8.
  append_record(file_, record.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

void Profile::write_if_due() {
  if (Clock::now() < written_at_ + interval_) return;
  write();
  written_at_ = Clock::now();
  interval_ = std::min<Clock::duration>(2 * interval_, kLongestInterval);
}

}  // namespace sarek::detail
