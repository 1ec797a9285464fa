// Hands work to a device's stream in epochs, each ended by a fence, and keeps what each uses alive
// until it is done.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/memory/allocation.h"

namespace sarek::detail {

// The host's side of a transfer.
struct HostSide {
  std::span<std::byte> bytes;
  std::shared_ptr<const backends::PinnedMemory> pinned = nullptr;
};

// Not thread-safe.
class EpochStream {
 public:
  using Fence = std::shared_ptr<backends::Fence>;

  struct Fault {
    absl::Status status;
    uint64_t position;  // The first that may be affected.
  };

  EpochStream(jit::Engine& engine, std::unique_ptr<backends::Stream> stream)
      : device_(*engine.device),
        is_synchronous_(device_.is_synchronous()),
        stream_(std::move(stream)) {}

  backends::Stream& raw() { return *stream_; }
  // Then nothing needs to be kept alive beyond the call.
  bool is_synchronous() const { return is_synchronous_; }

  // These compile and allocate what is missing. On an error nothing has run.
  absl::Status issue(const jit::Launch& launch);
  absl::Status write(const jit::View& to, const HostSide& from);
  absl::Status read(const jit::View& from, const HostSide& to);
  // Makes a view's memory ready for the stream's next work. That may end the open epoch.
  absl::Status provide(const jit::View& view, bool will_be_overwritten = false);
  // The same for all that a launch uses. If it `runs_next`, what it overwrites is not cleared
  // first.
  absl::Status provide(const jit::Launch& launch, bool runs_next,
                       std::span<const jit::Storage* const> except = {});
  // Writes a launch's parameter block and bindings, which suit only this stream. A view without
  // storage becomes null.
  void pack(const jit::Launch& launch, std::span<std::byte> parameters,
            std::span<backends::Binding> bindings) const;
  // One of these must follow where memory was left for the next work to overwrite: the first if the
  // device has accepted that, and otherwise the second.
  void confirm_overwrites() { uncleared_.clear(); }
  void clear_instead();
  // Keeps something alive until the open epoch is done.
  void hold(std::shared_ptr<const void> used);
  // Names a launch of the open epoch, for its fault. The epoch must hold the name's owner.
  void suspect(const std::string& name);
  // Does provide() and hold().
  absl::StatusOr<backends::Memory*> use(const jit::View& view);
  void wait(backends::Fence& fence);
  // Ends the epoch after so many steps.
  void count_step(size_t count = 1);

  // All of the queue's commands up to `position` have been issued.
  void advance_to(uint64_t position) { position_ = position; }
  uint64_t position() const { return position_; }
  uint64_t complete_position() const { return complete_position_; }

  void flush();
  Fence end_epoch(bool timed = false);
  // Of the first epoch that reaches this position, which has been issued. Null if that is over.
  Fence fence_through(uint64_t position);

  // Lets go of the epochs that are done, and of all up to `awaited`, which is done.
  void retire(const backends::Fence* awaited = nullptr);
  bool is_in_flight(const backends::Fence& fence) const;
  // Whether it has done all that it was given. It does not wait.
  bool is_idle();
  // For a synchronous stream: takes note that all is done.
  void settle();
  // Waits for everything, and lets go of it.
  void drain();
  bool has_faults() const { return !faults_.empty(); }
  std::vector<Fault> take_faults() { return std::exchange(faults_, {}); }

  // Called when the device is out of memory, before the last try.
  std::function<void()> on_shortage = [] {};
  const uint64_t stream_id = jit::next_id();

 private:
  static constexpr size_t kMaxSuspects = 8;  // One more stands for all others.
  using Suspects = absl::InlinedVector<const std::string*, kMaxSuspects + 1>;

  struct Epoch {
    Fence fence;
    uint64_t position;
    std::vector<std::shared_ptr<const void>> held;
    Suspects suspects;
    uint64_t fresh_bytes;
  };

  absl::StatusOr<std::shared_ptr<backends::Memory>> allocate(uint64_t bytes);
  absl::Status make_storage(const jit::View& view, bool will_be_overwritten);
  absl::Status issue_in_rounds(const jit::Launch& launch);
  void retire_oldest();
  static absl::Status blame(const absl::Status& fault, const Suspects& suspects);

  backends::Device& device_;
  const bool is_synchronous_;
  std::unique_ptr<backends::Stream> stream_;
  // Without storage until a launch needs one. Only a fault could leave one halfway, and the devices
  // whose kernels use them run nothing after that.
  jit::View counters_;
  uint64_t position_ = 0;
  uint64_t complete_position_ = 0;
  std::vector<std::shared_ptr<const void>> held_;  // For the open epoch.
  Suspects suspects_;
  size_t open_steps_ = 0;
  bool needs_flush_ = false;
  uint64_t fresh_bytes_ = 0;  // Allocated for the open epoch.
  uint64_t fresh_bytes_in_flight_ = 0;
  std::vector<std::shared_ptr<jit::Storage>> uncleared_;
  std::vector<Epoch> in_flight_;  // A deque would allocate as it moves on.
  std::vector<Fault> faults_;
  // Reused from launch to launch.
  std::vector<std::byte> parameters_;
  std::vector<backends::Binding> bindings_;
};

}  // namespace sarek::detail
