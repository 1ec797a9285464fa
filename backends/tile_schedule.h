// An order in which a processor runs several dependent launches, a few groups of each at a time.
#pragma once

#include <cstdint>
#include <vector>

namespace sarek::backends {

// It has each group of each launch once.
struct TileSchedule {
  // The groups from `first` up to `last`, numbered with x varying fastest.
  struct Tile {
    uint32_t launch;
    uint64_t first;
    uint64_t last;
  };
  using Task = std::vector<Tile>;   // They run in order.
  using Phase = std::vector<Task>;  // No dependence joins two of them.

  std::vector<Phase> phases;  // Each ends before the next begins.
};

}  // namespace sarek::backends
