#include "runtime/memory/uses.h"

#include <algorithm>

namespace sarek::detail {

// A write that covers the region comes after all its uses, and stands for them from then on.
void Uses::find_conflicts(Region& region, ir::affine::Interval bytes, const Timeline& asking,
                          bool writes, bool is_covered, std::vector<Conflict>& conflicts) {
  const bool has_seen_writes = std::ranges::any_of(region.users, [&](const User& user) {
    return user.timeline.get() == &asking && user.writes_seen == region.writes;
  });
  size_t kept = 0;
  for (User& user : region.users) {
    if (user.timeline.get() != &asking) {
      if (user.timeline->is_settled(user.last_use)) continue;
      const uint64_t position = writes ? user.last_use : user.last_write;
      if (position != 0 && !user.timeline->is_settled(position))
        conflicts.push_back({{user.timeline, position}, bytes, !writes && has_seen_writes});
      if (writes && is_covered) continue;
    }
    std::swap(region.users[kept++], user);
  }
  region.users.resize(kept);
}

void Uses::prune() {
  for (auto range = ranges_.begin(); range != ranges_.end();) {
    bool is_settled = true;
    for (const User& user : range->second.users)
      is_settled &= user.timeline->is_settled(user.last_use);
    range = is_settled ? ranges_.erase(range) : std::next(range);
  }
  prune_at_ = 2 * ranges_.size() + 1024;
}

void Uses::record(const Timeline::Point& use, ir::affine::Interval bytes, bool writes,
                  std::vector<Conflict>& conflicts) {
  if (size_) {
    find_conflicts(whole_, {0, *size_}, *use.timeline, writes, true, conflicts);
  } else {
    if (ranges_.size() >= prune_at_) prune();
    for (auto range = ranges_.lower_bound({bytes.begin - longest_, 0});
         range != ranges_.end() && range->first.first < bytes.end; ++range) {
      const ir::affine::Interval other{range->first.first, range->first.second};
      if (other.overlaps(bytes))
        find_conflicts(range->second, other, *use.timeline, writes, bytes.contains(other),
                       conflicts);
    }
    longest_ = std::max(longest_, bytes.end - bytes.begin);
  }
  Region& region = size_ ? whole_ : ranges_[{bytes.begin, bytes.end}];
  auto* user = std::ranges::find(region.users, use.timeline, &User::timeline);
  if (user == region.users.end()) user = &region.users.emplace_back(User{use.timeline});
  region.note(*user, use.position, writes);
}

}  // namespace sarek::detail
