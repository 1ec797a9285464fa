#pragma once

#include <map>
#include <vector>

#include "runtime/api/checks.h"
#include "runtime/submission/slot_sorter.h"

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

  // With no block, for each that has such a number.
  void share(std::string_view name, const BlockLayout* block, std::string_view parameter);
  void keep_unfused();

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
    std::vector<CommandList::EntryRef> entries;
    std::vector<AnyBuffer> discards;
  };

 private:
  using Shared = std::vector<std::pair<std::shared_ptr<const BlockLayout>, size_t>>;

  void check_unfinished() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Block add(Draft draft);
  void declare(const char* what, const AnyBuffer& buffer, std::vector<AnyBuffer>& list)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void add_shared_parameters(CommandList& list) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<DeviceState> device_;
  const uint64_t id_;
  Mutex mutex_;
  std::vector<Draft> drafts_ ABSL_GUARDED_BY(mutex_);
  std::vector<AnyBuffer> slots_ ABSL_GUARDED_BY(mutex_);
  std::vector<AnyBuffer> temporaries_ ABSL_GUARDED_BY(mutex_);
  DeclaredViews declared_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Shared> shared_ ABSL_GUARDED_BY(mutex_);
  bool may_fuse_ ABSL_GUARDED_BY(mutex_) = true;
  bool is_finished_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace sarek::detail
