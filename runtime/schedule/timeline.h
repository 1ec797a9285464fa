#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"

namespace sarek::detail {

class QueueState;

// What has become of one queue's work: how far it is done, what has gone wrong and has not been
// reported, and which other queues' work it builds on. It outlives the queue, because buffers do.
// Thread-safe. It never holds two ledgers' locks.
class Timeline {
 public:
  static constexpr uint64_t kNoStep = ~uint64_t{0};

  // A position in a queue's work.
  struct Point {
    std::shared_ptr<Timeline> timeline;
    uint64_t position;
  };

  // Null once the queue is gone.
  std::weak_ptr<QueueState> queue;
  std::atomic<uint64_t> complete_position = 0;
  // The first step whose assertions and output have not been looked at.
  std::atomic<uint64_t> first_unread = kNoStep;

  // Whether nothing up to this position is left to wait for or to worry about.
  bool is_settled(uint64_t position) const {
    return complete_position >= position && first_unread > position && is_clean_;
  }

  // `position` is the first step whose results may be wrong.
  void add_error(const absl::Status& error, uint64_t position);
  absl::Status take_error();

  // This queue's steps from `from` on build on `other`, and on all that this builds on in turn.
  void build_on(const Point& other, uint64_t from);
  std::vector<Point> foundations() const;
  // Takes on the errors of its foundations, and forgets those that are done.
  void inherit_errors();

  // Nobody may be left to ask the queue itself, so the first heir of an error now takes it away.
  void close();

 private:
  struct Foundation {
    Point point;
    uint64_t from;
  };

  absl::Status bequeath(uint64_t position);
  void add_foundation(Foundation foundation);

  std::atomic<bool> is_clean_ = true;  // There are no errors and no foundations.
  mutable std::mutex mutex_;           // Guards what follows.
  absl::Status first_error_;
  int later_errors_ = 0;
  uint64_t spoilt_from_ = kNoStep;
  std::vector<Foundation> foundations_;
  bool is_closed_ = false;
};

}  // namespace sarek::detail
