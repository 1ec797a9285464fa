// Which queues have used an allocation, so that a new use can be ordered after those that it
// conflicts with.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "jit/kernel/launch.h"
#include "runtime/sync/timeline.h"

namespace sarek::detail {

class Uses {
 public:
  struct Conflict {
    Timeline::Point point;
    ir::affine::Interval bytes;
    bool is_ordered;  // An earlier command of the asking queue waits for it already.
    // For the caller to fill in.
    jit::Storage* storage = nullptr;
    bool is_of_write = false;
  };

  // An allocation's uses count as uses of all its bytes. Without a size they are told apart by
  // range, as unrelated buffers need.
  explicit Uses(std::optional<int64_t> size) : size_(size) {}

  // The usual case, at no cost. Returns false if record() is needed.
  bool record_if_alone(const Timeline& user, uint64_t position, bool writes) SAREK_NEEDS_SCHEDULE {
    if (whole_.users.size() != 1 || whole_.users.front().timeline.get() != &user) return false;
    whole_.note(whole_.users.front(), position, writes);
    return true;
  }
  // Adds other queues' uses that are not settled. The caller must order its own after them.
  void record(const Timeline::Point& use, ir::affine::Interval bytes, bool writes,
              std::vector<Conflict>& conflicts) SAREK_NEEDS_SCHEDULE;

 private:
  struct User {
    std::shared_ptr<Timeline> timeline;
    uint64_t last_use = 0;
    uint64_t last_write = 0;
    uint64_t writes_seen = 0;  // Its last use comes after so many of the region's.
  };

  struct Region {
    absl::InlinedVector<User, 1> users;
    uint64_t writes = 0;

    void note(User& user, uint64_t position, bool is_write) {
      user.last_use = position;
      if (is_write) user.last_write = position;
      user.writes_seen = writes += is_write ? 1 : 0;
    }
  };

  static void find_conflicts(Region& region, ir::affine::Interval bytes, const Timeline& asking,
                             bool writes, bool is_covered,
                             std::vector<Conflict>& conflicts) SAREK_NEEDS_SCHEDULE;
  void prune() SAREK_NEEDS_SCHEDULE;

  const std::optional<int64_t> size_;
  Region whole_ SAREK_SCHEDULED;
  std::map<std::pair<int64_t, int64_t>, Region> ranges_ SAREK_SCHEDULED;
  int64_t longest_ SAREK_SCHEDULED = 0;
  size_t prune_at_ SAREK_SCHEDULED = 0;
};

}  // namespace sarek::detail
