// Times a fusion against its members, on the program's own launches, and drops it if it loses.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>
#include <mutex>

#include "ir/type.h"

namespace sarek::jit {

// Thread-safe.
class Trial {
 public:
  struct Turn {
    bool is_fused;
    bool is_timed;
  };

  // Of each. The best counts, since noise only adds time. A narrow result takes more to show.
  static constexpr int kSamples = 5;
  static constexpr int kSamplesIfClose = 15;
  static constexpr double kClearMargin = 1.2;
  static constexpr double kNarrowLoss = 1.02;
  static constexpr int kMaxTurns = 128;
  static constexpr int kTurnsUntilAppeal = 4096;

  bool is_open() const { return state_ == State::kOpen; }
  bool has_lost() const { return state_ == State::kLost; }

  // How to run the group this time. Only launches of one size are compared.
  Turn next(ir::Wide thread_count) {
    if (state_ == State::kWon) return {true, false};
    const std::scoped_lock lock(mutex_);
    ++turns_;
    if (has_lost() && turns_ >= kTurnsUntilAppeal) {
      round_ = {};
      turns_ = 1;
      state_ = State::kOpen;
    }
    if (is_open() && turns_ > kMaxTurns) state_ = State::kWon;  // No evidence has come.
    // A driver may finish compiling at the first launch.
    if (turns_ == 1) round_.thread_count = thread_count;
    if (!is_open() || turns_ == 1 || thread_count != round_.thread_count ||
        round_.started == 2 * round_.samples)
      return {!has_lost(), false};
    // A fusion may serve a few launches of unequal work in rotation, so the order changes.
    const int sample = round_.started++;
    return {(sample + sample / 6) % 2 == 0, true};
  }

  void record(bool is_fused, double seconds) {
    const std::scoped_lock lock(mutex_);
    double& best = is_fused ? round_.fused : round_.unfused;
    best = std::min(best, seconds);
    if (++round_.ended < 2 * round_.samples) return;
    const auto [less, more] = std::minmax(round_.fused, round_.unfused);
    if (more > kClearMargin * less || round_.samples == kSamplesIfClose)
      state_ = round_.fused <= kNarrowLoss * round_.unfused ? State::kWon : State::kLost;
    round_.samples = kSamplesIfClose;
  }

 private:
  enum class State : uint8_t { kOpen, kWon, kLost };

  struct Round {
    ir::Wide thread_count = 0;
    int samples = kSamples;
    int started = 0;
    int ended = 0;
    double fused = std::numeric_limits<double>::infinity();
    double unfused = std::numeric_limits<double>::infinity();
  };

  std::atomic<State> state_ = State::kOpen;
  std::mutex mutex_;  // Guards what follows.
  int turns_ = 0;
  Round round_;
};

}  // namespace sarek::jit
