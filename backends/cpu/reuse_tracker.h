// Tells which views a program comes back to only after they have left the caches, as a language
// model does to its weights. Fetching those past the caches keeps everything else in them.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <span>

#include "backends/backend.h"

namespace sarek::backends::cpu {

// It only guides a hint, so it is lossy: threads may undo each other's notes. Thread-safe.
class ReuseTracker {
 public:
  ReuseTracker(uint64_t cache_bytes, int threads) : cache_bytes_(cache_bytes), threads_(threads) {}

  // Whether the launch has views that are worth a note.
  static bool matters(const Dispatch& launch);
  // Before a launch. Returns a bit for each parameter whose view exceeds the cache, or has lately
  // never been found again soon.
  uint32_t note_uses(const Dispatch& launch);
  // After launches that ran together. A kernel may touch far less than its view, so their time is a
  // limit too.
  void note_traffic(std::span<const Dispatch> launches, std::chrono::nanoseconds time);

 private:
  struct Entry {
    std::atomic<uint64_t> address;
    std::atomic<uint64_t> used_at;   // By the clock.
    std::atomic<uint32_t> patience;  // How many more far uses make it a stream.
  };
  using Set = std::array<Entry, 4>;

  Entry& entry_for(uint64_t address);

  const uint64_t cache_bytes_;
  const int threads_;
  std::atomic<uint64_t> clock_ = 0;  // In bytes of traffic.
  std::array<Set, 1024> sets_ = {};
};

}  // namespace sarek::backends::cpu
