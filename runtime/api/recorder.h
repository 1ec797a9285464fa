#pragma once

#include <mutex>
#include <vector>

#include "runtime/submission/command_list.h"

namespace sarek::detail {

// Collects a builder's blocks, and those of a queue that it captures. Thread-safe. Calls throw
// unless they did all that was asked.
class Recorder {
 public:
  explicit Recorder(std::shared_ptr<DeviceState> device);

  const DeviceState& device() const { return *device_; }

  Block launch(const Kernel& kernel, const Geometry& geometry, std::span<const Argument> given);
  Block fill(const AnyBuffer& buffer, uint64_t pattern);
  Block copy(const AnyBuffer& from, const AnyBuffer& to);
  Block external(const ExternalUses& uses, std::function<void(const ExternalStep&)> callback);
  void discard(const AnyBuffer& buffer);

  SlotId add_slot(const AnyBuffer& buffer);
  void add_temporary(const AnyBuffer& buffer);

  // Returns the blocks that `calls` has added. If that throws, they are taken out again.
  std::vector<Block> collect(const std::function<void()>& calls);

  CommandList finish();

  // A block, before its views have been sorted into slots.
  struct Draft {
    explicit Draft(BlockKind kind, std::string name);

    void add_number(std::string name, ir::Type type, ir::Bits value);
    // `buffer` is null for a null pointer.
    void add_buffer(std::string name, const AnyBuffer* buffer, int alignment, bool reads,
                    bool writes);

    std::shared_ptr<BlockLayout> layout;
    CommandList::Step step;
    ir::Geometry geometry;
    std::vector<std::byte> bytes;
    std::vector<std::optional<AnyBuffer>> buffers;  // By parameter.
    std::vector<CommandList::Entry> entries;
    std::vector<AnyBuffer> discards;
    std::vector<std::shared_ptr<MessageLog>> logs = {};
  };

 private:
  std::unique_lock<std::mutex> lock_unfinished();
  Block add(Draft draft);
  void declare(const char* what, const AnyBuffer& buffer, std::vector<AnyBuffer>& list);

  const std::shared_ptr<DeviceState> device_;
  const uint64_t id_;
  std::mutex mutex_;  // Guards what follows.
  std::vector<Draft> drafts_;
  std::vector<AnyBuffer> slots_;
  std::vector<AnyBuffer> temporaries_;
  bool is_finished_ = false;
};

}  // namespace sarek::detail
