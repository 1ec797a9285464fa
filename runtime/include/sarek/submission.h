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

// One launch, fill, copy or external step of a submission.
class SAREK_API Block {
 public:
  // Its kernel's, or "fill", "copy" or "external".
  const std::string& name() const;

  // In order, each aligned to its own size.
  const std::vector<Parameter>& parameters() const;
  std::size_t parameter_bytes() const;
  // Throws if there is no parameter of that name.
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

// It refers to its buffer, so it must not outlive that.
class Binding {
 public:
  template <typename T>
  Binding(const Slot<T>& slot, const Buffer<T>& buffer) : slot_(slot.id_), buffer_(&buffer) {}

 private:
  friend struct detail::Access;

  detail::SlotId slot_;
  const AnyBuffer* buffer_;
};

// An immutable sequence of blocks. Copies share it, and may be used from any thread.
class SAREK_API Submission {
 public:
  const std::vector<Block>& blocks() const;

  // Hands this thread a free run, with the bytes that it was released with, or else a new one with
  // the recorded values.
  Run take() const;

  friend bool operator==(const Submission&, const Submission&) = default;

 private:
  friend struct detail::Access;
  Submission() = default;

  std::shared_ptr<detail::SubmissionState> state_;
};

// The values of a submission's blocks, for one submit at a time. Copies refer to one run.
//
// A setter takes no lock and allocates nothing. It throws, and stores nothing, unless this thread
// has taken the run, no submit of it is under way, the block is its submission's, and the value
// fits.
class SAREK_API Run {
 public:
  Submission submission() const;

  // Frees the run for the next take. Does nothing unless this thread has taken it.
  void release() const noexcept;

  // These are for launches.
  void set_groups(const Block& block, const Dim3& groups) const;
  void set_threads(const Block& block, const Dim3& threads) const;
  void set_shared_bytes(const Block& block, std::size_t bytes) const;

  // `at` is a byte of the block's parameters. The first keeps the low 32 bits, and the third
  // rounds.
  void set_int32(const Block& block, std::size_t at, std::int64_t value) const;
  void set_int64(const Block& block, std::size_t at, std::int64_t value) const;
  void set_float32(const Block& block, std::size_t at, double value) const;
  void set_float64(const Block& block, std::size_t at, double value) const;

  // Converts and checks a number as Queue::launch would.
  void set(const Block& block, std::string_view parameter, const Argument& number) const;
  // The same for all the parameters that the builder has shared under this name.
  void set(std::string_view shared, const Argument& number) const;
  // Moves a buffer ref, in elements of the buffer that it was recorded with.
  void set_offset(const Block& block, std::string_view parameter, std::size_t elements) const;

  // For the thread that has taken the run, until it releases it.
  std::span<const std::byte> parameters(const Block& block) const;

 private:
  friend struct detail::Access;
  Run() = default;

  std::shared_ptr<detail::RunState> state_;
};

// A run that is taken for as long as this lives.
class RunGuard : public Run {
 public:
  explicit RunGuard(const Submission& submission) : Run(submission.take()) {}
  ~RunGuard() { Run::release(); }
  RunGuard(RunGuard&&) noexcept = default;
  RunGuard& operator=(RunGuard&&) = delete;

  void release() const = delete;
};

// Records blocks. Its calls take and check what a queue's do, and run nothing.
class SAREK_API SubmissionBuilder {
 public:
  explicit SubmissionBuilder(const Device& device);

  template <typename... Arguments>
    requires(std::convertible_to<const Arguments&, Argument> && ...)
  Block launch(const Kernel& kernel, const Geometry& geometry, const Arguments&... arguments) {
    const std::array<Argument, sizeof...(Arguments)> all = {Argument(arguments)...};
    return launch(kernel, geometry, std::span<const Argument>(all));
  }
  Block launch(const Kernel& kernel, const Geometry& geometry, std::span<const Argument> arguments);

  template <typename T>
  Block fill(const Buffer<T>& buffer, const std::type_identity_t<T>& value) {
    return fill_with(buffer, detail::fill_pattern(value));
  }
  template <typename T>
  Block copy(const Buffer<T>& from, const Buffer<T>& to) {
    return copy_bytes(from, to);
  }
  // Each submit calls `callback`, on its own thread.
  Block external(const ExternalUses& uses, std::function<void(const ExternalStep&)> callback);

  // While `calls` runs, the queue's launches, fills, copies, external steps and discards are
  // recorded here in place of being run. Its calls that wait or move data throw.
  std::vector<Block> capture(Queue& queue, const std::function<void()>& calls);

  // Every recorded view within `buffer` becomes an offset into it, and reaches to its end.
  template <typename T>
  Slot<T> slot(const Buffer<T>& buffer) {
    return Slot<T>(add_slot(buffer));
  }
  // Its contents last for one submit. Each run has memory of its own for it, if it needs any.
  void temporary(const AnyBuffer& buffer);

  // Makes a block's number one of those that Run::set() knows by `name`.
  void share(std::string_view name, const Block& block, std::string_view parameter);
  // The same for each number of that name, in all the blocks so far.
  void share(std::string_view name);

  // Its launches will run as they were recorded.
  void keep_unfused();

  // Nothing can be added afterwards.
  Submission finish();

 private:
  Block fill_with(const AnyBuffer& buffer, std::uint64_t pattern);
  Block copy_bytes(const AnyBuffer& from, const AnyBuffer& to);
  detail::SlotId add_slot(const AnyBuffer& buffer);

  friend struct detail::Access;
  std::shared_ptr<detail::Recorder> state_;
};

}  // namespace sarek
