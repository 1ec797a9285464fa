// The dependences among a sequence of commands, whose values may change from one run to the next.
//
// Its structure is the commands' kernels, and which of their views share an allocation. That links
// each allocation's uses into a chain. Whether two uses on a chain conflict is a question of
// today's values, which is answered on demand, by footprints where the views leave a doubt.
#pragma once

#include <span>
#include <vector>

#include "runtime/memory/allocation.h"
#include "runtime/schedule/command.h"

namespace sarek::detail {

// It has copies of the commands, which keep no storage alive. Not thread-safe, even where const.
class DependenceGraph {
 public:
  static constexpr uint32_t kNone = ~uint32_t{0};
  using Commands = std::span<Command* const>;

  // One view of one command. The links are indices of uses.
  struct Use {
    uint32_t command;
    uint32_t view;
    uint32_t allocation;
    bool reads;
    bool writes;
    uint32_t previous = kNone;
    uint32_t previous_write = kNone;
    uint32_t next = kNone;
    uint32_t next_write = kNone;
  };

  struct AllocationState {
    uint32_t first_use;
    bool has_discard = false;
    uint64_t id = 0;
    bool is_released = false;
    bool is_exported = false;
    bool has_address = false;
  };

  // The clock when a command last changed. A later member implies the earlier ones.
  struct Stamps {
    uint64_t any = 1;
    uint64_t guarded = 1;  // Something else than a float or an address.
    uint64_t views = 1;
  };

  explicit DependenceGraph(Commands commands);

  // Numbers the allocations in the order in which they appear, and gives each view's number.
  static void number_allocations(Commands commands, absl::FunctionRef<void(uint32_t)> sink);

  // Takes on new values: those of all the commands, or only of some. Returns false if the structure
  // differs, and is then of no more use. Where it does not, that allocates nothing.
  bool update(Commands commands);
  bool update(Commands commands, std::span<const uint32_t> changed);
  // Looks at the allocations, which are alive. See Allocation::is_released() for `releases`.
  void update_allocations(uint64_t releases);

  uint64_t clock() const { return clock_; }
  // When something that liveness depends on last changed.
  uint64_t liveness_clock() const { return liveness_clock_; }

  uint32_t size() const { return vertices_.size(); }
  const Command& command(uint32_t index) const { return vertices_[index].command; }
  const Stamps& stamps(uint32_t index) const { return stamps_[index]; }
  uint32_t next_barrier(uint32_t index) const { return vertices_[index].next_barrier; }
  std::span<const Use> uses_of(uint32_t index) const {
    return std::span(uses_).subspan(vertices_[index].first_use, vertices_[index].use_count);
  }
  // Null for kNone.
  const Use* use(uint32_t index) const { return index == kNone ? nullptr : &uses_[index]; }
  const AllocationState& allocation_of(const Use& use) const {
    return allocations_[use.allocation];
  }
  const jit::View& view_of(const Use& use) const {
    return command(use.command).launch.views[use.view];
  }
  const jit::ByteRange& range_of(const Use& use) const;

  // Both are about two uses of one allocation.
  bool overlap(const Use& a, const Use& b) const;
  bool conflict(const Use& a, const Use& b) const {
    return (a.writes ? b.reads || b.writes : a.reads && b.writes) && overlap(a, b);
  }

 private:
  struct Vertex {
    Command command;
    uint32_t first_use = 0;
    uint32_t use_count = 0;
    uint32_t next_barrier = 0;
    mutable uint64_t ranges_at = 0;
    mutable std::vector<jit::ByteRange> ranges = {};
  };

  bool take_values(uint32_t index, const Command& now);
  bool keeps_its_aliasing(Commands commands);

  std::vector<Vertex> vertices_;
  std::vector<Stamps> stamps_;
  std::vector<Use> uses_;
  std::vector<AllocationState> allocations_;
  uint64_t clock_ = 1;
  uint64_t liveness_clock_ = 1;
  bool has_new_storage_ = false;
};

}  // namespace sarek::detail
