// A program in a steady state repeats its launches to the bit. Comparing them with the last time
// costs a fraction of looking up a verdict for each.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "jit/verdict_cache.h"

namespace sarek::jit {

// Thread-safe.
class GroupMemo {
 public:
  // For fewer launches it does not pay.
  static constexpr size_t kMinExamined = 4;

  struct Entry {
    uint64_t places;
    std::vector<std::shared_ptr<const Verdict>> verdicts;
    size_t examined;  // The launches that decided it.
    bool met_end;     // There were no more.
    std::vector<uint64_t> words = {};
  };

  // `generation` is the policy's.
  std::shared_ptr<const Entry> find(Members launches, uint64_t generation) {
    if (launches.size() < kMinExamined) return nullptr;
    std::shared_ptr<const Entry> entry;
    {
      const CacheKey key = key_of(launches, generation);
      const std::scoped_lock lock(mutex_);
      if (const auto* known = entries_.empty() ? nullptr : entries_.find(key)) entry = *known;
    }
    if (!entry || launches.size() < entry->examined ||
        (entry->met_end && launches.size() > entry->examined))
      return nullptr;
    const uint64_t* next = entry->words.data();
    for (const Launch* launch : launches.first(entry->examined)) {
      // A kernel's id comes first, and says how many words follow.
      if (*next != launch->kernel->id) return nullptr;
      uint64_t difference = 0;
      for_each_word(*launch, [&](uint64_t word) { difference |= word ^ *next++; });
      if (difference != 0) return nullptr;
    }
    return entry;
  }

  void insert(Members launches, uint64_t generation, Entry entry) {
    const CacheKey key = key_of(launches, generation);
    const std::scoped_lock lock(mutex_);
    // The first sight only leaves a mark, so that values which never come back cost little.
    if (entries_.find(key) == nullptr) {
      entries_.insert(key, nullptr);
      return;
    }
    for (const Launch* launch : launches.first(entry.examined))
      for_each_word(*launch, [&](uint64_t word) { entry.words.push_back(word); });
    entries_.insert(key, std::make_shared<const Entry>(std::move(entry)));
  }

 private:
  // An allocation's address may be reused, but equal addresses still mean equal overlaps.
  template <typename Sink>
  static void for_each_word(const Launch& launch, const Sink& sink) {
    sink(launch.kernel->id);
    for (const int axis : {0, 1, 2})
      sink(uint64_t{launch.geometry.groups[axis]} << 32 | launch.geometry.threads[axis]);
    const ir::Variable* parameter = launch.kernel->ir.variables.data();
    for (size_t id = 0; id < launch.views.size(); ++id, ++parameter) {
      if (parameter->type.is_pointer()) {
        const View& view = launch.views[id];
        sink(reinterpret_cast<uintptr_t>(view.storage.get()));
        sink(view.bytes.begin);
        sink(view.bytes.end);
      } else if (!parameter->type.is_float()) {  // No proof reads a float.
        sink(launch.scalars[id]);
      }
    }
  }

  static CacheKey key_of(Members launches, uint64_t generation) {
    CacheKey key = {generation};
    for_each_word(*launches.front(), [&](uint64_t word) { key.push_back(word); });
    return key;
  }

  std::mutex mutex_;  // Guards the next.
  BoundedCache<std::shared_ptr<const Entry>> entries_{512};
};

}  // namespace sarek::jit
