// What SAREK_PROFILE has a queue record. The command makes a page of it; docs/profile.md has the
// records' format. A *step* is some launches that were planned as one, or a single launch.
#pragma once

#include <chrono>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/profile/losses.h"

namespace sarek::detail {

// Not thread-safe.
class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  // One run of a step's member, or of all as one.
  struct Sample {
    static constexpr int kTogether = -1;

    uint32_t step;
    int member;
    bool is_compared;
    Clock::time_point issued_at;
  };

  // Enough to open one like it.
  struct Device {
    std::string name;
    uint32_t cpu_threads;
  };

  // Null unless SAREK_PROFILE names a file. Both references must outlive it.
  static std::unique_ptr<Profile> from_environment(Device device, jit::Fuser& fuser,
                                                   SourceLines& sources);

  // Whether launches that are fused are to run one by one this time, to be compared.
  bool wants_apart(jit::Members members);
  // Right before the run, and once its time is known.
  Sample begin(jit::Members members, int member);
  void end(const Sample& sample, double seconds);

  // Both append a record. The second does so now and then, for a process that is killed.
  void write();
  void write_if_due();

  Losses losses;

 private:
  struct Times {
    uint64_t calls = 0;
    double seconds = 0;
    double best = 0;  // Of those that are compared.
  };
  struct Step {
    std::vector<std::shared_ptr<const jit::Kernel>> kernels;
    std::vector<Times> apart;
    std::vector<std::array<double, 2>> bytes;  // By member: apart, and together.
    Times together = {};
    uint64_t offers = 0;
    bool last_ran_together = false;
  };
  struct Run {
    uint32_t step;
    int member;
    double start;
    double seconds;
  };

  Profile(std::filesystem::path file, Device device, jit::Fuser& fuser, SourceLines& sources);

  uint32_t step_of(jit::Members members);
  void add_edges(uint32_t step, const jit::Launch& launch);

  const std::filesystem::path file_;
  const Device device_;
  const std::string id_;
  const bool may_compare_;
  SourceLines& sources_;
  std::deque<Step> steps_;
  absl::flat_hash_map<uint64_t, uint32_t> step_by_hash_;
  BoundedCache<uint32_t> writers_{4096};  // The last step that wrote to each allocation.
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> edges_;
  std::vector<Run> runs_;  // Since the last record.
  uint64_t run_count_ = 0;
  double last_end_ = 0;
  Clock::duration interval_ = std::chrono::milliseconds(250);
  Clock::time_point written_at_ = Clock::now();
};

}  // namespace sarek::detail
