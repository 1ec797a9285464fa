// What has become of one queue's commands, which are numbered from 1: how far they are done, what
// has gone wrong and has not been reported, and which other queues' commands they build on. Errors
// propagate along those dependences. A timeline outlives its queue, because buffers do.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "runtime/sync/schedule_lock.h"

namespace sarek::detail {

class QueueState;

class Timeline {
 public:
  static constexpr uint64_t kNever = ~uint64_t{0};

  struct Point {
    std::shared_ptr<Timeline> timeline;
    uint64_t position;
  };

  std::weak_ptr<QueueState> queue;  // Set once.
  // All commands up to here are done.
  uint64_t complete SAREK_SCHEDULED = 0;
  // The first command whose assertions and output have not been looked at.
  uint64_t first_unread SAREK_SCHEDULED = kNever;

  // Whether nothing up to this position is left to wait for or to worry about.
  bool is_settled(uint64_t position) const SAREK_NEEDS_SCHEDULE {
    return complete >= position && first_unread > position && invalid_from_ > position &&
           (dependences_.empty() || first_dependent_ > position);
  }

  // `position` is the first command whose results may be wrong.
  void add_error(const absl::Status& error, uint64_t position) SAREK_NEEDS_SCHEDULE;
  absl::Status take_error() SAREK_NEEDS_SCHEDULE;
  absl::Status error_through(uint64_t position) const SAREK_NEEDS_SCHEDULE {
    return invalid_from_ <= position ? first_error_ : absl::OkStatus();
  }

  // This queue's commands from `from` on build on `other`, and on all that this builds on in turn.
  void depend_on(const Point& other, uint64_t from) SAREK_NEEDS_SCHEDULE;
  std::vector<Point> dependences() const SAREK_NEEDS_SCHEDULE;
  // Takes on their errors, and forgets those that are settled.
  void propagate_errors() SAREK_NEEDS_SCHEDULE;

  // Nobody may be left to ask the queue itself, so the first to get its error now takes it away.
  void close() SAREK_NEEDS_SCHEDULE;

 private:
  struct Dependence {
    Point point;
    uint64_t from;
  };

  void add(const Point& point, uint64_t from) SAREK_NEEDS_SCHEDULE;

  absl::Status first_error_ SAREK_SCHEDULED;
  int later_errors_ SAREK_SCHEDULED = 0;
  uint64_t invalid_from_ SAREK_SCHEDULED = kNever;
  std::vector<Dependence> dependences_ SAREK_SCHEDULED;
  uint64_t first_dependent_ SAREK_SCHEDULED = kNever;  // At most the least `from`.
  bool is_closed_ SAREK_SCHEDULED = false;
};

}  // namespace sarek::detail
