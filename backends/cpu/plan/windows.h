// A load whose lanes lie at known distances needs no gather. A few windows of memory cover it, and
// each is loaded whole and shuffled.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/plan/shape.h"

namespace sarek::backends::cpu {

// For a group of loads. Places count in words from `start`. No window leaves the span from the
// lowest word that is wanted to the highest, which all lies in one buffer.
struct Windows {
  // Some lanes of one load.
  struct Slice {
    int length;                   // Of each window.
    std::vector<int64_t> starts;  // Ascending.
    std::vector<int64_t> places;  // By lane.
  };
  // A load is some bits of a word, where narrow ones fill words together.
  struct Member {
    int shift;
    std::vector<Slice> slices;
  };

  int word_size;
  int64_t start;   // In bytes from lane 0 of the first load.
  int64_t count;   // Of the words in the span.
  int64_t extent;  // The words that one lane has in it.
  std::vector<Member> members;
};

struct WindowRequest {
  const Shape& address;
  int size;                            // Of each load.
  std::span<const int64_t> distances;  // Of each from the first.
  int lanes;
  uint32_t running;  // A bit for each lane that may.
  int vector_bytes;
};

// Nothing if gathers would be as fast.
std::optional<Windows> find_windows(const WindowRequest& request);

}  // namespace sarek::backends::cpu
