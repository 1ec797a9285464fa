// Where a launch, fill, copy or replay goes, and whether it is waited for. That follows from the
// innermost `with` of a stream, of fuse() and of record(), which context variables hold.
#pragma once

#include "runtime/python/extension/recordings.h"
#include "runtime/python/extension/state.h"

namespace sarek::python {

// For one command, under the GIL. First note() its memory, then call add() or run(), once.
class Route {
 public:
  // `chosen` may be null.
  Route(OpenDevice& device, const StreamHandle* chosen);

  void note(const std::shared_ptr<Memory>& memory, bool is_written);
  // It may reach memory that another library sees.
  void note_shared() { is_shared_ = true; }

  RecordingState* recording() const { return recording_.get(); }

  // Calls `command` with the recording's builder or the stream's queue. It owns what it uses.
  // Returns the block, if it was recorded.
  template <typename Command>
  std::optional<Block> add(uint64_t threads, Command command) {
    if (recording_) {
      recording_->is_always_shared |= is_shared_;
      return command(recording_->builder);
    }
    if (may_take_long(threads)) {
      run([own = std::move(command)](Queue& queue) { own(queue); });
      return std::nullopt;
    }
    {
      const WithoutGil released;
      command(stream_->queue);
    }
    conclude();
    return std::nullopt;
  }

  // For a command that may take long, outside a recording.
  void run(std::function<void(Queue&)> command);

 private:
  bool may_take_long(uint64_t threads);
  void conclude();

  OpenDevice& device_;
  const uint64_t exports_begun_ = device_.exports_begun;
  std::shared_ptr<StreamState> stream_;
  std::shared_ptr<RecordingState> recording_;
  nb::object fuse_scope_;
  bool is_shared_ = false;
  bool follows_other_stream_ = false;
};

// The innermost, if it is of that device, or else the device's default one.
std::shared_ptr<StreamState> current_stream(OpenDevice& device);
// Null outside one.
std::shared_ptr<RecordingState> current_recording();

}  // namespace sarek::python
