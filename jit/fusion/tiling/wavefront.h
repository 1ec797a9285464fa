// Skewed tiling of dependent launches. Each is cut into slabs along its outermost axis, and a slab
// runs as soon as those that it depends on have, while their data is still in the cache.
//
// For several threads this is split tiling. Each has a stretch of the slabs, and first runs all
// that depend on no other stretch. The wedges that remain between them come in the next phase.
//
// Only byte ranges decide what depends on what, so the schedule is right whatever the kernels are.
#pragma once

#include <map>
#include <vector>

#include "backends/backend.h"
#include "jit/kernel/launch.h"

namespace sarek::jit {

// The launches must outlive it. Not thread-safe.
class Wavefront {
 public:
  explicit Wavefront(const backends::Tiling& target) : target_(target) {}

  // Returns false if the launch would have to wait so long that the caches could not hold what lies
  // between. Then nothing more may be added.
  bool add(const Launch& launch);

  // These are about the first launches, or the first `count`.
  backends::TileSchedule schedule(size_t count) const;
  // For each buffer that they write, and that may be folded under that schedule.
  std::vector<backends::LineBuffer> line_buffers(Members launches) const;
  uint64_t distinct_bytes(size_t count) const { return totals_[count].distinct; }
  // What they find in the caches. 0 if that is not worth a schedule.
  uint64_t saved_bytes(size_t count) const;

 private:
  // When a slab runs. Along a dependence, neither `time` nor `phase` falls.
  struct Turn {
    static constexpr int kSeveral = -1;

    double time = 0;  // How far the front has come, from 0 to 1.
    int phase = -1;
    int task = kSeveral;

    void follow(const Turn& other);
  };
  struct LastUses {
    Turn write;
    Turn any;
  };
  // Of one allocation: from each key up to the next.
  using History = std::map<int64_t, LastUses>;

  struct Touch {
    const Storage* storage;
    bool writes;
    ir::affine::Interval bytes;
  };
  struct Slab {
    backends::TileSchedule::Tile tile;
    Turn turn;
    std::vector<Touch> touches;
  };
  using Tasks = std::vector<std::vector<std::vector<const Slab*>>>;  // By phase.
  struct Totals {
    size_t slabs = 0;
    uint64_t bytes = 0;     // That the launches touch, each by itself.
    uint64_t distinct = 0;  // That they touch together.
  };

  std::vector<std::vector<Touch>> cut_into_slabs(const Launch& launch, int axis);
  Turn turn_of(std::span<const Touch> touches, double begin, double end);
  void record(const Touch& touch, const Turn& turn);
  Tasks tasks_of(size_t count) const;

  const backends::Tiling target_;
  uint64_t slab_count_ = 0;  // For a launch that has enough groups.
  std::map<const Storage*, History> histories_;
  std::vector<Slab> slabs_;
  std::vector<Totals> totals_ = {{}};  // By the number of launches.
};

}  // namespace sarek::jit
