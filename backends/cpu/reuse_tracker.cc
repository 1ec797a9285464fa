#include "backends/cpu/reuse_tracker.h"

#include <algorithm>

namespace sarek::backends::cpu {
namespace {

constexpr uint64_t kLeastTrackedBytes = 128 << 10;
constexpr uint64_t kBytesPerNanosecond = 50;  // What a core can stream at best.
constexpr uint64_t kSurelyGone = 3;           // After so many caches full of traffic.
constexpr uint32_t kPatienceAfterReuse = 16;
constexpr auto kRelaxed = std::memory_order_relaxed;

bool is_tracked(const Binding& view) { return view.size >= kLeastTrackedBytes; }

}  // namespace

bool ReuseTracker::matters(const Dispatch& launch) {
  return std::ranges::any_of(launch.bindings, is_tracked);
}

// Its own, or else the one of its set that has gone unused the longest.
ReuseTracker::Entry& ReuseTracker::entry_for(uint64_t address) {
  Set& set = sets_[(address * 0x9e3779b97f4a7c15 >> 32) % sets_.size()];
  return *std::ranges::min_element(set, {}, [&](const Entry& entry) {
    const uint64_t own = entry.address.load(kRelaxed);
    return std::pair(own == address ? 0 : own == 0 ? 1 : 2, entry.used_at.load(kRelaxed));
  });
}

uint32_t ReuseTracker::note_uses(const Dispatch& launch) {
  const uint64_t now = clock_.load(kRelaxed);
  uint32_t streams = 0;
  for (size_t id = 0; id < launch.bindings.size(); ++id) {
    const Binding& view = launch.bindings[id];
    if (!is_tracked(view)) continue;
    const uint64_t address = view.memory->start.offset + view.offset;
    Entry& entry = entry_for(address);
    const uint32_t before = entry.patience.load(kRelaxed);
    const uint32_t patience = entry.address.load(kRelaxed) != address ? 1
                              : now - entry.used_at.load(kRelaxed) < kSurelyGone * cache_bytes_
                                  ? kPatienceAfterReuse
                                  : std::max(before, 1U) - 1;
    entry.address.store(address, kRelaxed);
    entry.used_at.store(now, kRelaxed);
    entry.patience.store(patience, kRelaxed);
    if ((patience == 0 || view.size > cache_bytes_ * 3 / 2) && id < 32)
      streams |= uint32_t{1} << id;
  }
  return streams;
}

void ReuseTracker::note_traffic(std::span<const Dispatch> launches, std::chrono::nanoseconds time) {
  uint64_t bytes = 0;
  for (const Dispatch& launch : launches) {
    for (const Binding& view : launch.bindings) bytes += is_tracked(view) ? view.size : 0;
  }
  clock_.fetch_add(std::min(bytes, time.count() * kBytesPerNanosecond * threads_), kRelaxed);
}

}  // namespace sarek::backends::cpu
