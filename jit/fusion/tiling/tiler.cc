#include "jit/fusion/tiling/tiler.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "jit/fusion/budget.h"
#include "jit/fusion/fusion_group.h"
#include "jit/fusion/tiling/wavefront.h"
#include "policy/trace.h"

namespace sarek::jit {
namespace {

// A launch with fewer threads than this share of a core's cache has bytes is too short to cut.
constexpr uint64_t kCacheBytesPerThread = 256;
// Data that the shared cache holds comes almost as fast on some processors. Then only a trial can
// tell, so without one a band must be so many times a core's own cache.
constexpr uint64_t kSurelyBeyondCache = 16;
// So that the search takes linear time, where slabs overlap much.
constexpr size_t kMaxLaunchesInBand = 64;
constexpr size_t kLeastWeight = 256;

// All that decides which bytes the launches' groups touch, and where those are the same.
CacheKey key_of(const LaunchSets& sets) {
  CacheKey key = {0, 0};  // Unlike the worker's other jobs.
  absl::flat_hash_map<const Storage*, uint64_t> numbers;
  for (const std::vector<const Launch*>& set : sets) {
    key.push_back(set.size());
    for (const Launch* launch : set) {
      key.push_back(launch->kernel->id);
      for (const int axis : {0, 1, 2})
        key.push_back(uint64_t{launch->geometry.groups[axis]} << 32 |
                      launch->geometry.threads[axis]);
      for (const ir::VarId id : launch->kernel->steering_parameters())
        key.push_back(launch->scalars[id]);
      for (size_t id = 0; id < launch->views.size(); ++id) {
        const auto& [storage, bytes] = launch->views[id];
        if (!launch->kernel->ir.variables[id].type.is_pointer()) continue;
        key.push_back(numbers.try_emplace(storage.get(), numbers.size()).first->second);
        key.insert(key.end(),
                   {static_cast<uint64_t>(bytes.begin), static_cast<uint64_t>(bytes.end)});
      }
    }
  }
  return key;
}

}  // namespace

bool Tiler::may_join_band(const Launch& launch) const {
  return launch.geometry.thread_count() >= target_->own_cache_bytes / kCacheBytesPerThread &&
         !stands_alone(*launch.kernel);
}

uint64_t Tiler::estimate_written_bytes(const Launch& launch) {
  uint64_t written = 0;
  for (size_t id = 0; id < launch.views.size(); ++id) {
    if (launch.kernel->uses[id].writes)
      written += static_cast<uint64_t>(estimate_moved_bytes(launch, launch.views[id].bytes));
  }
  return written;
}

Bands Tiler::search(const LaunchSets& sets, const CacheKey& key) {
  const policy::Span span("prove", "tiling");
  std::vector<Band> bands;
  size_t weight = kLeastWeight + key.size();
  absl::flat_hash_set<CacheKey> apart;  // Pairs that start no band. A program repeats them.
  for (size_t first = 0, end = 0; first + 1 < sets.size(); first = std::max(end, first + 1)) {
    const CacheKey pair = key_of({sets[first], sets[first + 1]});
    if (apart.contains(pair)) continue;
    Wavefront wavefront(*target_);
    std::vector<const Launch*> launches;
    const auto joins = [&](const Launch* launch) { return wavefront.add(*launch); };
    for (end = first; end < sets.size() && launches.size() < kMaxLaunchesInBand &&
                      std::ranges::all_of(sets[end], joins);
         ++end)
      launches.insert(launches.end(), sets[end].begin(), sets[end].end());
    if (end - first < 2) apart.insert(pair);
    const uint64_t saved = wavefront.saved_bytes(launches.size());
    const uint64_t least =
        target_->own_cache_bytes * (trials_ != nullptr
                                        ? target_->threads
                                        : std::max<uint64_t>(kSurelyBeyondCache, target_->threads));
    if (saved == 0 || end - first < 2 || wavefront.distinct_bytes(launches.size()) <= least)
      continue;
    bands.push_back({first, end - first, wavefront.schedule(launches.size()),
                     wavefront.line_buffers(launches), saved,
                     trials_ != nullptr ? trials_->of_band(launches) : nullptr});
    for (const backends::TileSchedule::Phase& phase : bands.back().schedule.phases) {
      for (const backends::TileSchedule::Task& task : phase) weight += task.size();
    }
    for (const backends::LineBuffer& buffer : bands.back().line_buffers) {
      for (const auto& phase : buffer.steps) {
        for (const auto& steps : phase) weight += steps.size();
      }
    }
  }
  const MutexLock lock(mutex_);
  return known_.insert(key, std::make_shared<const std::vector<Band>>(std::move(bands)), weight);
}

Bands Tiler::find(const LaunchSets& sets) {
  const CacheKey key = key_of(sets);
  if (const MutexLock lock(mutex_); const Bands* known = known_.find(key)) {
    if (*known) return *known;
  }
  return search(sets, key);
}

Bands Tiler::find_in_background(const LaunchSets& sets, Worker& worker) {
  const CacheKey key = key_of(sets);
  {
    const MutexLock lock(mutex_);
    const Bands* known = known_.find(key);
    if (known == nullptr) return known_.insert(key, nullptr, kLeastWeight + key.size());
    if (*known) return *known;
  }
  // Fusion comes first, since it changes the launches.
  worker.post(key, {true, 0}, [&] {
    std::vector<std::vector<Launch>> copies(sets.size());
    for (size_t i = 0; i < sets.size(); ++i) {
      for (const Launch* launch : sets[i]) copies[i].push_back(launch->unowned());
    }
    return [this, key, copies = std::move(copies)] {
      LaunchSets own(copies.size());
      for (size_t i = 0; i < copies.size(); ++i) {
        for (const Launch& launch : copies[i]) own[i].push_back(&launch);
      }
      search(own, key);
    };
  });
  return nullptr;
}

}  // namespace sarek::jit
