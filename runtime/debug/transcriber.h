// What SAREK_CAPTURE does: turns the work of a device's queues into the steps of a program file.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "runtime/debug/program_writer.h"
#include "runtime/execute/queue_state.h"

namespace sarek::detail {

// Thread-safe. Its callers hold no queue's lock. Whatever goes wrong ends the capture with a
// warning, and leaves the program alone.
class Transcriber {
 public:
  // Null if the variable is not set.
  static std::shared_ptr<Transcriber> from_environment();
  explicit Transcriber(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // `submit` hands them to the queue. If a program file cannot repeat one, it gets their effects.
  void note_launches(QueueState& queue, jit::Members launches, absl::FunctionRef<void()> submit);
  // Something else than a launch has written to them.
  void note_changes(QueueState& queue, std::span<const jit::View> views);
  // The memory may hold anything now, even if it was adopted before.
  void note_adoption(const jit::View& view);
  void note_discard(const jit::View& view);
  void note_wait();

 private:
  // A whole allocation or, of adopted memory, a range that launches were given.
  struct Known {
    ir::affine::Interval bytes;
    std::string name;
  };
  struct Written {
    std::weak_ptr<jit::Storage> storage;
    std::string name;
  };

  void attempt(absl::FunctionRef<void()> work);

  // These throw.
  std::string contents_of(QueueState& queue, const jit::View& view)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const Known* find(const jit::View& view) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void forget(const jit::View& view) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void add_buffer_for(QueueState& queue, const jit::View& view)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  static std::string spell_view(const Known& buffer, ir::affine::Interval bytes);
  // The parts of a view that the program has.
  std::vector<std::pair<jit::View, std::string>> known_parts(const jit::View& view) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void add_launch(const jit::Launch& launch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void add_step(const std::string& object) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void discard_released() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::filesystem::path folder_;
  // It is held while the queue reads, since the steps must keep their order.
  Mutex mutex_;
  bool has_ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool has_waited_ ABSL_GUARDED_BY(mutex_) = true;
  std::optional<ProgramWriter> writer_ ABSL_GUARDED_BY(mutex_);      // From the first launch on.
  std::map<uint64_t, std::string> kernels_ ABSL_GUARDED_BY(mutex_);  // By id.
  std::multimap<uint64_t, Known> buffers_ ABSL_GUARDED_BY(mutex_);   // By their allocation's id.
  std::deque<Written> written_ ABSL_GUARDED_BY(mutex_);  // Lately, and since the last wait.
};

}  // namespace sarek::detail
