// Times fusions against their members, on the program's own launches.
#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <string>

#include "jit/fusion/verdict_cache.h"

namespace sarek::jit {

// Of some kernels, joined by some rules, at about one size. Thread-safe.
class Trial {
 public:
  enum class State : uint8_t { kOpen, kWon, kLost };
  struct Round {
    bool is_fused;
    bool is_timed;
  };

  // Of each. The best counts, since noise only adds time. A narrow result takes more to show.
  static constexpr int kSamples = 5;
  static constexpr int kSamplesIfClose = 12;
  static constexpr double kClearMargin = 1.2;
  static constexpr double kNarrowLoss = 1.02;
  static constexpr double kResolution = 100e-9;  // In seconds.
  static constexpr int kMaxRounds = 128;

  // What the disk cache keeps.
  struct Result {
    State state = State::kOpen;
    uint64_t fused_nanoseconds = 0;
    uint64_t unfused_nanoseconds = 0;
  };

  explicit Trial(std::string disk_key = "") : key(std::move(disk_key)) {}
  Trial(std::string disk_key, const Result& known)
      : key(std::move(disk_key)),
        state_(known.state),
        best_fused_(1e-9 * static_cast<double>(known.fused_nanoseconds)),
        best_unfused_(1e-9 * static_cast<double>(known.unfused_nanoseconds)) {}

  State state() const { return state_; }

  // How to run the group this time. Only launches of one size are compared.
  Round next(ir::Wide thread_count);
  // Both return true if that has decided it. The first has it win without being timed.
  bool waive() {
    State open = State::kOpen;
    return state_.compare_exchange_strong(open, State::kWon);
  }
  bool record(bool is_fused, double seconds);

  // Both are for a trial that timing has decided.
  Result result();
  std::string describe_loss();

  const std::string key;

 private:
  std::atomic<State> state_ = State::kOpen;
  Mutex mutex_;
  int rounds_ ABSL_GUARDED_BY(mutex_) = 0;
  ir::Wide thread_count_ ABSL_GUARDED_BY(mutex_) = 0;
  int samples_ ABSL_GUARDED_BY(mutex_) = kSamples;
  int started_ ABSL_GUARDED_BY(mutex_) = 0;
  int ended_ ABSL_GUARDED_BY(mutex_) = 0;
  double best_fused_ ABSL_GUARDED_BY(mutex_) = std::numeric_limits<double>::infinity();
  double best_unfused_ ABSL_GUARDED_BY(mutex_) = std::numeric_limits<double>::infinity();
};

// A device's trials. The disk cache keeps their outcomes. Thread-safe.
class Trials {
 public:
  explicit Trials(Engine& engine) : engine_(engine) {}

  std::shared_ptr<Trial> of(std::span<const VerdictPtr> chain, Members members);
  // Of running the launches tile by tile, against one by one.
  std::shared_ptr<Trial> of_band(Members launches) { return of({}, launches); }
  void record(Trial& trial, bool is_fused, double seconds);

  // How many of the first members to fuse. Where all together have lost, that is a step of a
  // binary search for the link that loses.
  size_t members_to_fuse(std::span<const VerdictPtr> chain, Members members);

  // Changes whenever a trial has been decided.
  uint64_t decided() const { return decided_; }

 private:
  Engine& engine_;
  std::atomic<uint64_t> decided_ = 0;
  Mutex mutex_;
  BoundedCache<std::shared_ptr<Trial>> trials_ ABSL_GUARDED_BY(mutex_){4096};
};

ir::Wide thread_count_of(Members members);

}  // namespace sarek::jit
