// A recording is a submission with one run, so that what is set in it stays.
#pragma once

#include <mutex>
#include <optional>

#include "runtime/python/extension/state.h"

namespace sarek::python {

struct RecordingState {
  struct Input {
    Slot<std::byte> slot;
    std::shared_ptr<Memory> memory;  // Of the array that it was recorded with.
    bool is_written = false;
  };
  // It is a temporary if no array has it when the recording ends.
  struct Allocated {
    std::weak_ptr<Memory> memory;
    Buffer<std::byte> bytes;
  };

  explicit RecordingState(OpenDevice& owner) : device(&owner), builder(owner.get()) {}

  void note(const std::shared_ptr<Memory>& memory, bool is_written);
  void add_launch(const Block& block);

  OpenDevice* const device;
  SubmissionBuilder builder;
  bool is_open = true;
  bool is_always_shared = false;
  std::vector<Input> inputs;
  std::vector<Allocated> allocated;
  std::vector<std::weak_ptr<Memory>> used;  // Any may be exported by the time of a replay.
  std::vector<Block> launches;
  std::optional<Submission> submission;
  std::mutex run_mutex;  // Whoever has taken the run holds it, without the GIL.
};

// The base of sarek.Recording.
struct RecordingHandle {
  std::shared_ptr<RecordingState> state;
};

}  // namespace sarek::python
