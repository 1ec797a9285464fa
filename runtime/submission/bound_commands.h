// What a run's bytes and a submit's bindings mean: checked commands on views of allocations.
#pragma once

#include <span>
#include <vector>

#include "runtime/execute/queue_state.h"
#include "runtime/submission/command_list.h"

namespace sarek::detail {

// One per run. It decodes only the blocks that have changed, and then allocates nothing.
//
// Its commands' views do not own their storage, so that a run holds no buffer that a submit bound
// once that is over. They are valid from update() until let_go().
class BoundCommands {
 public:
  explicit BoundCommands(const CommandList& recorded);

  // Fails if a value or a binding is wrong.
  absl::Status update(const std::byte* bytes, std::span<const Binding> bindings, QueueState& queue);
  void let_go();

  // Each block's, and its discards after it.
  std::span<Command* const> commands() const { return pointers_; }
  uint32_t index_of(size_t block) const { return blocks_[block].command; }
  const Command& command_of(size_t block) const { return commands_[index_of(block)]; }
  // This one owns its storage.
  const jit::View& slot(uint32_t index) const { return slots_[index]; }

  // Since the caller last cleared them: the commands that have changed, and whether a binding has.
  std::vector<uint32_t> changed;
  bool is_rebound = true;

  const CommandList& list;

 private:
  struct Identity {
    uint64_t allocation = 0;
    ir::affine::Interval bytes = {};
  };

  struct BlockState {
    uint32_t command;
    bool is_stale = true;
  };

  absl::Status bind(std::span<const Binding> bindings);
  void bind_logs(QueueState& queue);
  absl::Status decode(size_t block, const std::byte* parameters, bool from_scratch);
  absl::Status decode_view(size_t block, size_t id, int64_t offset, jit::View& view) const;
  absl::Status decode_transfer(size_t block);

  std::vector<jit::View> slots_;
  std::vector<Identity> bound_;  // To the declared slots, the last time.
  std::vector<BlockState> blocks_;
  std::vector<Command> commands_;
  std::vector<Command*> pointers_;
  std::vector<std::pair<uint32_t, uint32_t>> bound_discards_;  // Their commands and slots.
  std::vector<uint32_t> logging_blocks_;
  std::vector<std::byte> decoded_;  // The bytes that the commands come from.
  bool has_stale_blocks_ = true;
};

}  // namespace sarek::detail
