// The times of Queue::mark(), which is no command and so ends no fusion. A mark is stamped once all
// the commands before it are issued. Within a fusion, it gets the share of the members before it.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <vector>

#include "runtime/execute/epoch_stream.h"

namespace sarek::detail {

struct Completion;

// Only the holder of its queue's turn uses it, or whoever has the lock while there is none.
class TimeMarks {
 public:
  explicit TimeMarks(EpochStream& stream) : stream_(stream) {}

  bool empty() const { return pending_.empty(); }
  void add(uint64_t position, std::shared_ptr<Completion> completion);

  // Around each turn that issues commands while there are marks.
  void begin_turn();
  void end_turn();

  // The commands at these positions are about to run as one. The second is for any other work.
  void begin_fusion(std::vector<uint64_t> positions);
  void end_fusion() { fusion_start_ = nullptr; }
  // Then members that run one by one say so, and the mark gets its exact time.
  bool lies_within_fusion() const { return fusion_start_ != nullptr; }
  void end_member() { member_ends_.push_back(stream_.end_epoch(true)); }

  // For all that the stream's position has passed.
  void stamp();

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr size_t kFewMarks = 1024;

  struct Mark {
    uint64_t position;
    Clock::time_point made_at;
    std::shared_ptr<Completion> completion;
  };

  Clock::duration held_back(const Mark& mark) const;

  EpochStream& stream_;
  std::deque<Mark> pending_;
  size_t size_after_pruning_ = kFewMarks;
  // Of the fusion that ran last, if a mark may lie within it.
  std::vector<uint64_t> members_;
  EpochStream::Fence fusion_start_;
  std::vector<EpochStream::Fence> member_ends_;
  Clock::time_point turn_start_;
  Clock::duration turn_delay_ = {};
  Clock::time_point undelayed_end_;  // Of the last turn, had its commands not been held back.
};

// The seconds from one timed completion to another. Both are done.
absl::StatusOr<double> seconds_between(const Completion& earlier, const Completion& later);

}  // namespace sarek::detail
