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

// Stands in for the memory of a temporary while a schedule runs. Each thread has the few rows, or
// *lines*, that its task still needs, and moves them down as it goes on. Bytes that several tasks
// touch pass through the *seams*, which all threads share and which start as zeros.
struct LineBuffer {
  struct Copy {
    uint64_t to;
    uint64_t from;
    uint64_t bytes;
  };
  // For a tile that touches the temporary. All but `publishes` come before the tile, in this order.
  struct Step {
    uint32_t tile;                // In its task.
    int64_t origin;               // The temporary's byte that the lines then begin with.
    Copy move;                    // Within the lines.
    Copy clear;                   // The lines that are new. It has no `from`.
    std::vector<Copy> fetches;    // From the seams.
    std::vector<Copy> publishes;  // To them.
  };
  struct Pointer {
    uint32_t launch;
    uint32_t parameter;
    uint32_t offset;  // In the launch's parameter block.
    int64_t begin;    // Of its view.
  };

  // Origins and sizes are multiples of it, so a view keeps its alignment.
  static constexpr int64_t kAlignment = 256;

  std::vector<Pointer> pointers;
  std::vector<std::vector<std::vector<Step>>> steps;  // By phase and task.
  uint64_t line_bytes = 0;
  uint64_t seam_bytes = 0;
};

struct UsedLineBuffer {
  const LineBuffer* buffer;
  bool needs_zeros;  // The launches may read bytes that they have not written.
};

}  // namespace sarek::backends
