// Nearly every launch is of plain buffers and numbers, well within the limits. This takes those in
// a few comparisons. It leaves all others to check_launch(), which accepts whatever this does.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "jit/kernel/launch.h"
#include "sarek/queue.h"

namespace sarek::detail {

class UsualLaunch {
 public:
  explicit UsualLaunch(const jit::Kernel& kernel);

  // `launch` has the kernel and nothing else. If this returns false, it is of no use.
  bool fill(const Geometry& geometry, std::span<const Argument> arguments,
            jit::Launch& launch) const;

 private:
  struct Slot {
    enum class Kind : uint8_t { kPointer, kInteger, kFloat, kDouble };

    Kind kind;
    Element element = {};  // What a pointer takes, besides raw bytes.
    int64_t low = 0;
    int64_t high = 0;
  };

  bool fill(const Geometry& asked, ir::Geometry& geometry) const;

  bool applies_;
  const backends::Limits limits_;
  std::vector<Slot> slots_;
};

}  // namespace sarek::detail
