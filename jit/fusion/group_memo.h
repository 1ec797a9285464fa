// A program in a steady state repeats its launches to the bit. Comparing them with the last time
// costs a fraction of looking up a verdict for each, and takes no lock that other queues want.
#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "jit/fusion/verdict_cache.h"

namespace sarek::jit {

struct Fusion;

// One for each queue. Not thread-safe.
class GroupMemo {
 public:
  struct Entry {
    uint64_t generation;  // The policy's.
    uint64_t places;
    std::shared_ptr<const Verdict> last_verdict;
    size_t examined;  // The launches that decided it.
    bool met_end;     // There were no more.
    std::vector<uint64_t> words;
    // What the fuser last offered, under which key, and after how many failures.
    std::shared_ptr<const Fusion> fusion;
    Launch fused;  // It borrows its storage.
    std::vector<uint64_t> fusion_key;
    uint64_t failures;
  };

  // There are two launches or more. An entry is valid until the next is recorded.
  Entry* find(Members launches, uint64_t generation) {
    const auto known = entries_.find(hash_of(launches));
    Entry* entry = known != entries_.end() ? known->second.get() : nullptr;
    if (entry == nullptr || entry->generation != generation || launches.size() < entry->examined ||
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

  // The first sight only leaves a mark, and gives null: values that never come back cost little.
  Entry* record(Members launches, uint64_t generation, size_t examined) {
    if (entries_.size() == kMaxEntries) entries_.erase(entries_.begin(), entries_.end());
    const auto [known, is_new] = entries_.try_emplace(hash_of(launches));
    if (is_new) return nullptr;
    if (!known->second) known->second = std::make_unique<Entry>();
    Entry& entry = *known->second;
    entry.generation = generation;
    entry.examined = std::min(examined, launches.size());
    entry.met_end = examined > launches.size();
    entry.fusion = nullptr;
    entry.words.clear();
    for (const Launch* launch : launches.first(entry.examined))
      for_each_word(*launch, [&](uint64_t word) { entry.words.push_back(word); });
    return &entry;
  }

 private:
  static constexpr size_t kMaxEntries = 2048;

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

  static uint64_t hash_of(Members launches) {
    uint64_t hash = launches[1]->kernel->id << 8 | launches.size();
    for_each_word(*launches.front(),
                  [&](uint64_t word) { hash = std::rotl(hash * 0x9e3779b97f4a7c15, 29) ^ word; });
    return hash;
  }

  absl::flat_hash_map<uint64_t, std::unique_ptr<Entry>> entries_;
};

}  // namespace sarek::jit
