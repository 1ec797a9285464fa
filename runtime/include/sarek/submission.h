// Record once, change the parameters, submit many times. docs/submissions.md is the manual.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "sarek/queue.h"

namespace sarek {

namespace detail {
struct BlockLayout;
class Recorder;
struct RunState;
class SubmissionState;
}  // namespace detail

struct Parameter {
  enum class Kind : std::uint8_t {
    kNumber,
    kBufferRef,  // Its 8 bytes are an offset, in bytes, into the buffer of its slot.
    kEntryRef,   // Each submit writes Kernel::entry_value() here.
  };

  std::string name;
  Kind kind;
  std::size_t offset;  // In the block's parameters.
  std::size_t size;
};

// Names one step of a submission: a launch, fill, copy or external step. It is not a thread block.
// Copies share it, and may be used from any thread.
class SAREK_API Block {
 public:
  // The kernel's name, or "fill", "copy" or "external".
  const std::string& name() const;

  // In order, each aligned to its own size.
  const std::vector<Parameter>& parameters() const;
  std::size_t parameter_bytes() const;
  // The byte at which a parameter starts. Throws kInvalidArgument if there is none of that name.
  std::size_t offset_of(std::string_view parameter) const;

 private:
  friend struct detail::Access;
  Block() = default;

  std::shared_ptr<const detail::BlockLayout> state_;
};

namespace detail {
struct SlotId {
  std::uint64_t submission = 0;
  std::uint32_t index = 0;
};
}  // namespace detail

// A buffer of a submission that each submit may replace with another.
template <typename T>
class Slot {
 private:
  friend class Binding;
  friend class SubmissionBuilder;
  explicit Slot(detail::SlotId id) : id_(id) {}

  detail::SlotId id_;
};

// The buffer that a slot has in one submit. A Binding only refers to the buffer, and must not
// outlive it.
class Binding {
 public:
  template <typename T>
  Binding(const Slot<T>& slot, const Buffer<T>& buffer) : slot_(slot.id_), buffer_(&buffer) {}

 private:
  friend struct detail::Access;

  detail::SlotId slot_;
  const AnyBuffer* buffer_;
};

// An immutable sequence of blocks, like a CUDA graph. It keeps its kernels and buffers alive.
// Copies share it, and may be used from any thread.
class SAREK_API Submission {
 public:
  // In the order of recording. The reference lasts as long as the submission.
  const std::vector<Block>& blocks() const;

  // Gives this thread a released run, with the values that it was released with, or else a new run
  // with the recorded values. A run's memory lasts as long as the submission, so release each run.
  Run take() const;

  friend bool operator==(const Submission&, const Submission&) = default;

 private:
  friend struct detail::Access;
  Submission() = default;

  std::shared_ptr<detail::SubmissionState> state_;
};

// The values of a submission's blocks, for one submit at a time. Copies refer to one run, and keep
// the submission alive. Only the thread that has taken the run may use it.
//
// A setter takes no lock and allocates nothing. It throws kInvalidArgument, and stores nothing,
// unless this thread has taken the run, no submit of the run is under way, the block is from the
// run's submission, and the value fits.
class SAREK_API Run {
 public:
  Submission submission() const;

  // Frees the run for the next take. Does nothing unless this thread has taken the run. From within
  // the run's own submit, it takes effect when that submit returns.
  void release() const noexcept;

  // These are for launches. Each number must be from 0 to 2^32 - 1, and a group no larger than the
  // device and the kernel's __launch_bounds__ allow. The submit checks the device's other limits.
  void set_groups(const Block& block, const Dim3& groups) const;
  void set_threads(const Block& block, const Dim3& threads) const;
  void set_shared_bytes(const Block& block, std::size_t bytes) const;

  // These store at the byte `at` of the block's parameters, whatever the parameter's type.
  // set_int32() keeps the low 32 bits, and set_float32() rounds.
  void set_int32(const Block& block, std::size_t at, std::int64_t value) const;
  void set_int64(const Block& block, std::size_t at, std::int64_t value) const;
  void set_float32(const Block& block, std::size_t at, double value) const;
  void set_float64(const Block& block, std::size_t at, double value) const;

  // Sets a number by its parameter's name, converted and checked as by Queue::launch().
  void set(const Block& block, std::string_view parameter, const Argument& number) const;
  // The same for all the parameters that the builder has shared under this name.
  void set(std::string_view shared, const Argument& number) const;
  // Moves a pointer to that offset, counted in elements of the recorded buffer, from the start of
  // its slot or else of the recorded view. The submit checks the offset against the buffer.
  void set_offset(const Block& block, std::string_view parameter, std::size_t elements) const;

  // A block's parameter bytes, which the thread that has taken the run may read until it releases
  // the run.
  std::span<const std::byte> parameters(const Block& block) const;

 private:
  friend struct detail::Access;
  Run() = default;

  std::shared_ptr<detail::RunState> state_;
};

// Takes a run, and releases it when destroyed. Destroy it on the thread that made it.
class RunGuard : public Run {
 public:
  explicit RunGuard(const Submission& submission) : Run(submission.take()) {}
  ~RunGuard() { Run::release(); }
  RunGuard(RunGuard&&) noexcept = default;
  RunGuard& operator=(RunGuard&&) = delete;

  void release() const = delete;
};

// Records blocks, and runs nothing. It may be used from any thread. Calls throw kInvalidArgument
// for wrong arguments, and after finish().
class SAREK_API SubmissionBuilder {
 public:
  explicit SubmissionBuilder(const Device& device);

  // Checks the arguments and the geometry as Queue::launch() does, but not the bounds of the
  // kernel's accesses. Queue::submit() and prepare() check those, with the run's values.
  template <typename... Arguments>
    requires(std::convertible_to<const Arguments&, Argument> && ...)
  Block launch(const Kernel& kernel, const Geometry& geometry, const Arguments&... arguments) {
    const std::array<Argument, sizeof...(Arguments)> all = {Argument(arguments)...};
    return launch(kernel, geometry, std::span<const Argument>(all));
  }
  Block launch(const Kernel& kernel, const Geometry& geometry, std::span<const Argument> arguments);

  // These record, and check, what the queue's calls of the same names do.
  template <typename T>
  Block fill(const Buffer<T>& buffer, const std::type_identity_t<T>& value) {
    return fill_with(buffer, detail::fill_pattern(value));
  }
  template <typename T>
  Block copy(const Buffer<T>& from, const Buffer<T>& to) {
    return copy_bytes(from, to);
  }
  // Keeps `callback`, which each submit calls on the submitting thread. Nothing fuses across it.
  Block external(const ExternalUses& uses, std::function<void(const ExternalStep&)> callback);

  // Calls `calls`, and returns the blocks that it added. Meanwhile the queue's launches, fills,
  // copies, external steps and discards, from any thread, are recorded here and do not run. The
  // queue's transfers, events, host calls, native handles, submits and finish() throw. If `calls`
  // throws, no block is added. A queue takes one capture at a time.
  std::vector<Block> capture(Queue& queue, const std::function<void()>& calls);

  // Lets each submit replace `buffer`. Every recorded view within it becomes an offset, and reaches
  // to the buffer's end. A slot or temporary must not be empty, nor overlap another.
  template <typename T>
  Slot<T> slot(const Buffer<T>& buffer) {
    return Slot<T>(add_slot(buffer));
  }
  // Declares that the buffer's contents last for one submit, so that stores to it can be removed.
  // Each run has memory of its own for it, if it needs any; the buffer itself is never touched.
  void temporary(const AnyBuffer& buffer);

  // Adds a block's numeric parameter to those that Run::set() sets under `name`. Throws if the
  // block has no such parameter.
  void share(std::string_view name, const Block& block, std::string_view parameter);
  // The same for each numeric parameter called `name`, in all the blocks so far. Throws if there is
  // none.
  void share(std::string_view name);

  // The submission's launches will run as they were recorded.
  void keep_unfused();

  // Ends the recording. Throws if a recorded view lies partly within a slot or a temporary.
  Submission finish();

 private:
  Block fill_with(const AnyBuffer& buffer, std::uint64_t pattern);
  Block copy_bytes(const AnyBuffer& from, const AnyBuffer& to);
  detail::SlotId add_slot(const AnyBuffer& buffer);

  friend struct detail::Access;
  std::shared_ptr<detail::Recorder> state_;
};

}  // namespace sarek
