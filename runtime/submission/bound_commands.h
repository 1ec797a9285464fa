// What a run's bytes and a submit's bindings mean: checked launches on views of allocations.
#pragma once

#include <span>
#include <vector>

#include "runtime/submission/command_list.h"

namespace sarek::detail {

// One per run. It decodes only the blocks that have changed, and then allocates nothing.
//
// Its launches' views do not own their storage, so that a run holds no buffer that a submit bound
// once that is over. They are valid from update() until let_go().
class BoundCommands {
 public:
  struct Step {
    jit::Launch launch;  // An external block's has only views.
    // Null for an external block, and for one with no threads.
    const jit::Kernel* kernel = nullptr;
    uint64_t changed_at = 0;
    uint64_t views_changed_at = 0;
    bool is_stale = true;
  };

  // A block that stores again what an earlier one has stored to a parameter.
  struct Repeat {
    size_t earlier, later;
    ir::VarId parameter;
  };

  explicit BoundCommands(const CommandList& recorded);

  // Throws if a value or a binding is wrong.
  void update(const std::byte* bytes, std::span<const Binding> bindings);
  void let_go();

  // Grows whenever a step changes.
  uint64_t clock() const { return clock_; }
  const Step& operator[](size_t block) const { return steps_[block]; }
  // This one owns its storage.
  const jit::View& slot(uint32_t index) const { return slots_[index]; }

  // Whether no block outside `group` can see what `block`, which is in it, stores to a parameter.
  // If that rests on a repeat, it is added to `repeats`.
  bool is_dead(size_t block, ir::VarId parameter, std::span<const uint32_t> group,
               std::vector<Repeat>& repeats) const;
  // Those answers stay true while this is the same, and those repeats hold.
  const std::vector<uint64_t>& aliasing() const { return aliasing_; }
  bool holds(const Repeat& repeat) const;

  const CommandList& command_list;

 private:
  struct Identity {
    uint64_t allocation = 0;
    ir::affine::Interval bytes = {};
  };

  void bind(std::span<const Binding> bindings);
  void describe_aliasing();
  absl::Status decode(size_t block, const std::byte* parameters, bool from_scratch);
  absl::Status decode_view(size_t block, size_t id, int64_t offset, jit::View& view) const;
  absl::Status decode_transfer(size_t block);

  std::vector<jit::View> slots_;
  std::vector<Identity> bound_;  // To the declared slots, the last time.
  std::vector<Step> steps_;
  std::vector<std::byte> decoded_;  // The bytes that the steps come from.
  bool has_stale_steps_ = true;
  uint64_t clock_ = 0;
  std::vector<uint64_t> aliasing_;
  size_t exported_ = 0;  // Discarded slots.
  bool aliasing_is_stale_ = true;
};

}  // namespace sarek::detail
