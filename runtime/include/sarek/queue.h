#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "sarek/buffer.h"
#include "sarek/device.h"
#include "sarek/module.h"
#include "sarek/native.h"

namespace sarek {

class Binding;
class Run;

namespace detail {
class QueueState;
struct EventState;
struct HostEventState;

template <typename T>
std::uint64_t fill_pattern(const T& value) {
  static_assert(sizeof(T) <= 8 && sizeof(T) == alignof(T), "fill takes scalars");
  std::uint64_t pattern = 0;
  std::memcpy(&pattern, &value, sizeof(T));
  return pattern;
}
}  // namespace detail

// The extents of a grid or a group. The fields are wide and signed so that a launch can refuse a
// bad extent instead of wrapping it.
struct Dim3 {
  template <std::integral X = int>
  constexpr Dim3(X along_x = 1)
      : x(static_cast<std::int64_t>(along_x)), y(1), z(1), dimensions(1) {}
  template <std::integral X = int, std::integral Y = int>
  constexpr Dim3(X along_x, Y along_y) : Dim3(along_x, along_y, 1) {
    dimensions = 2;
  }
  template <std::integral X = int, std::integral Y = int, std::integral Z = int>
  constexpr Dim3(X along_x, Y along_y, Z along_z)
      : x(static_cast<std::int64_t>(along_x)),
        y(static_cast<std::int64_t>(along_y)),
        z(static_cast<std::int64_t>(along_z)),
        dimensions(3) {}
  // From CUDA's dim3, or any other struct whose x, y and z are unsigned.
  template <typename T>
    requires(std::same_as<decltype(T::x), unsigned> && std::same_as<decltype(T::y), unsigned> &&
             std::same_as<decltype(T::z), unsigned>)
  constexpr Dim3(const T& extents) : Dim3(extents.x, extents.y, extents.z) {}

  // A structured binding has the three extents.
  template <std::size_t kAxis>
  constexpr std::int64_t& get() {
    return kAxis == 0 ? x : kAxis == 1 ? y : z;
  }
  template <std::size_t kAxis>
  constexpr const std::int64_t& get() const {
    return kAxis == 0 ? x : kAxis == 1 ? y : z;
  }

  std::int64_t x;
  std::int64_t y;
  std::int64_t z;
  // How many extents were given. OpenCL's get_work_dim() is the most of a launch's groups and
  // threads, and also counts every axis that has over one thread.
  int dimensions;
};

// OpenCL's global offset. An axis that is left out is 0.
struct Offset : Dim3 {
  template <std::integral X = int, std::integral Y = int, std::integral Z = int>
  constexpr Offset(X along_x = 0, Y along_y = 0, Z along_z = 0) : Dim3(along_x, along_y, along_z) {}
};

// What CUDA writes as <<<groups, threads, shared_bytes>>>. A group is a thread block.
struct Geometry {
  Dim3 groups;                     // CUDA's grid.
  Dim3 threads;                    // In each group: CUDA's block.
  std::size_t shared_bytes = 0;    // For extern __shared__ arrays.
  Offset offset = {};              // OpenCL's global offset.
  bool leaves_group_size = false;  // Sarek splits groups * threads anew on each axis.
};

// Exactly so many threads, in groups of a size that Sarek chooses.
SAREK_API Geometry range(Dim3 size, Offset offset = {});

// The fewest groups of `threads` that give each of `count` elements a thread. Throws
// kInvalidArgument if `threads` is 0.
SAREK_API Geometry cover(std::size_t count, std::size_t threads = 256);

// The argument for a __local pointer.
struct Local {
  std::size_t bytes;
};

// The argument for a struct or vector without pointers, from a host object of the same layout.
struct ByValue {
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  explicit ByValue(const T& object) : bytes(std::as_bytes(std::span(&object, 1))) {}

  std::span<const std::byte> bytes;
};

// The argument for any parameter, as a driver takes it: KernelParameter::size bytes. A pointer in
// them is null or has a buffer's address, and the kernel may reach all of that buffer through it.
struct Raw {
  Raw(const void* data, std::size_t size) : bytes(static_cast<const std::byte*>(data), size) {}

  std::span<const std::byte> bytes;
};

struct Fields;

// One argument of a launch: a buffer, nullptr, a number, a kernel, an image, a sampler, or a Local,
// ByValue, Raw or Fields. An Argument only refers to its buffer, kernel, image, fields or bytes,
// and must not outlive them. docs/api.md says which parameter takes which.
class Argument {
 public:
  Argument(const AnyBuffer& buffer) : kind_(Kind::kBuffer), buffer_(&buffer) {}
  Argument(std::nullptr_t) : kind_(Kind::kBuffer) {}
  Argument(const Kernel& entry) : kind_(Kind::kEntry), entry_(&entry) {}
  Argument(const Image& image) : kind_(Kind::kImage), whole_(&image) {}
  Argument(const Sampler& sampler) : Argument(sampler.bits()) {}
  Argument(Local local) : kind_(Kind::kLocal), integer_(local.bytes) {}
  Argument(ByValue value)
      : kind_(Kind::kObject), whole_(value.bytes.data()), integer_(value.bytes.size()) {}
  Argument(Raw raw) : kind_(Kind::kRaw), whole_(raw.bytes.data()), integer_(raw.bytes.size()) {}
  Argument(const Fields& fields) : kind_(Kind::kFields), whole_(&fields) {}
  template <std::integral T>
  Argument(T value)
      : kind_(std::is_signed_v<T> ? Kind::kSigned : Kind::kUnsigned),
        integer_(static_cast<std::uint64_t>(value)) {}
  template <std::floating_point T>
  Argument(T value) : kind_(Kind::kReal), real_(static_cast<double>(value)) {}
  template <typename T>
    requires std::is_enum_v<T>
  Argument(T value) : Argument(static_cast<std::underlying_type_t<T>>(value)) {}

 private:
  friend struct detail::Access;
  enum class Kind : std::uint8_t {
    kBuffer,
    kSigned,
    kUnsigned,
    kReal,
    kEntry,
    kLocal,
    kObject,
    kFields,
    kRaw,
    kBits,
    kImage
  };

  Kind kind_;
  const AnyBuffer* buffer_ = nullptr;
  const Kernel* entry_ = nullptr;
  const void* whole_ = nullptr;
  std::uint64_t integer_ = 0;
  double real_ = 0;
};

// The argument for any struct or vector: its numbers and buffers, in order. They may be nested.
struct Fields {
  std::vector<Argument> values;
};

struct QueueOptions {
  // How many launches and discards may wait to be fused. With 0, each launch is issued at once.
  std::size_t window = 256;
  // The flush timer: how long launches may wait when nothing else issues them. Unless this is
  // raised, the background mode issues them sooner once the host stops launching and the device is
  // idle.
  std::chrono::microseconds max_delay{2000};
  // In the synchronous mode, keeps the flush timer off unless the host could be polling for the
  // work: host-visible memory, a host call, a kernel's messages or an observed event. Launch counts
  // are then the same in each run.
  bool is_patient = false;
};

// Launches, fills and copies since the queue was made. Those with no threads do not count.
struct QueueStatistics {
  std::uint64_t submitted = 0;
  std::uint64_t issued = 0;     // Launches that reached the device.
  std::uint64_t fused = 0;      // Issued launches that replace several.
  std::uint64_t fallbacks = 0;  // Fused kernels that failed, so that their members ran instead.
};

// A point in a queue's work, or a host event. Copies share it, and may be used from any thread.
class SAREK_API Event {
 public:
  // Issues the work before the event, and says whether it has finished, without waiting for a
  // kernel. For a transfer, a timestamp or a host event, this throws what wait() would in place of
  // returning true.
  bool done() const;
  // Issues the work before the event, and waits for it. Throws the queue's pending error, once.
  void wait() const;
  // Waits too, but leaves it to the flush timer and other calls to issue the work, so no fusion is
  // cut short. From then on the work counts as visible. An error that this throws is also left for
  // the next wait.
  void observe() const;

  // The device's time between two events, after waiting for both. Throws kInvalidArgument unless
  // both come from timestamp() or mark() on one device.
  std::chrono::duration<double> since(const Event& earlier) const;

 private:
  friend class HostEvent;
  friend class Queue;
  explicit Event(detail::EventState state);

  std::shared_ptr<const detail::EventState> state_;
};

// An event that the program completes, like OpenCL's user event. Copies share it, and may be used
// from any thread. If the last copy is destroyed first, the event fails.
//
// Work behind Queue::wait(event()) is held back until then, and nothing fuses across the wait.
// Launches, flush(), events and asynchronous transfers still return at once. The queue's other
// calls and its destructor block, so declare the HostEvent after the queue.
class SAREK_API HostEvent {
 public:
  explicit HostEvent(const Device& device);

  Event event() const;

  // Call one of these, once; a second call throws kInvalidArgument. After fail(), a wait for the
  // event or for work behind it throws kFault, but that work still runs.
  void complete() const;
  void fail(const std::string& message) const;

 private:
  friend struct detail::Access;

  std::shared_ptr<detail::HostEventState> state_;
};

// While a Batch lives, its queue's flush timer is off, so launch counts do not depend on timing.
// Waits, transfers and a full window still issue launches. Batches may nest.
class SAREK_API Batch {
 public:
  ~Batch();
  // One that was moved from has no effect.
  Batch(Batch&& other) noexcept = default;
  Batch& operator=(Batch&& other) noexcept;

 private:
  friend class Queue;
  explicit Batch(std::shared_ptr<detail::QueueState> queue);

  std::shared_ptr<detail::QueueState> queue_;
};

// Like a CUDA stream, a queue runs work as if in order. Launches first wait in its window, where
// they can fuse, until they are issued to the device; docs/api.md says when. Conflicting uses of a
// buffer by two queues run in the order of the calls. A queue may be used from any thread.
//
// Calls check their arguments at once, and throw kInvalidArgument. What goes wrong later is thrown
// once, by the next read(), finish() or Event::wait(), and later launches still run.
class SAREK_API Queue {
 public:
  // Makes a queue with a new stream of the driver's.
  explicit Queue(const Device& device, const QueueOptions& options = {});
  // Works on the caller's CUstream, hipStream_t or in-order cl_command_queue, which must belong to
  // the device's context. A stream must outlive the queue, and may be the default stream but not
  // the per-thread one. An OpenCL queue is retained, and needs profiling switched on for
  // timestamps.
  static Queue adopt(const Device& device, void* stream, const QueueOptions& options = {});
  // Finishes the work, behind host events too, but cannot report an error in it. In a callback on
  // the queue's own thread it returns at once, and the work is finished afterwards.
  ~Queue();
  Queue(Queue&& other) noexcept = default;
  Queue& operator=(Queue&& other) noexcept;

  // Queues a launch. Numbers are copied, and the buffers' memory is kept alive. A launch with no
  // threads is checked, and then does nothing. Throws kInvalidArgument if the arguments or the
  // geometry do not suit the kernel and the device, or if a thread would certainly go out of
  // bounds, and kUnsupported if the device lacks a feature that the kernel needs.
  template <typename... Arguments>
    requires(std::convertible_to<const Arguments&, Argument> && ...)
  void launch(const Kernel& kernel, const Geometry& geometry, const Arguments&... arguments) {
    const std::array<Argument, sizeof...(Arguments)> all = {Argument(arguments)...};
    launch(kernel, geometry, std::span<const Argument>(all));
  }
  void launch(const Kernel& kernel, const Geometry& geometry, std::span<const Argument> arguments);
  // The same with all the arguments in one range of bytes, each Raw at its KernelParameter::offset.
  void launch_packed(const Kernel& kernel, const Geometry& geometry,
                     std::span<const std::byte> arguments);

  // Queues a kernel that sets every element, and that can fuse. T is a scalar of at most 8 bytes.
  template <typename T>
  void fill(const Buffer<T>& buffer, const std::type_identity_t<T>& value) {
    fill_with(buffer, detail::fill_pattern(value));
  }

  // Queues a kernel that copies, and that can fuse. The views must be equally long, and not
  // overlap.
  template <typename T>
  void copy(const Buffer<T>& from, const Buffer<T>& to) {
    copy_bytes(from, to);
  }

  // Copies from the host, after the work that uses the buffer, and waits for the copy. The span
  // must be as long as the buffer. Errors of earlier work are left for the next wait.
  template <typename T>
  void upload(const Buffer<T>& to, std::type_identity_t<std::span<const T>> from) {
    upload_bytes(to, std::as_bytes(from));
  }
  // Copies to the host, after the work that writes the buffer, and waits for the copy. The span
  // must be as long as the buffer. Throws the queue's pending error.
  template <typename T>
  void read(const Buffer<T>& from, std::type_identity_t<std::span<T>> to) {
    read_bytes(from, std::as_writable_bytes(to));
  }
  template <typename T>
  std::vector<T> read(const Buffer<T>& from) {
    std::vector<T> values(from.size());
    read(from, values);
    return values;
  }

  // These start the same transfers. The span is in use until the event has been waited for, or seen
  // to be done. Unless the span lies in a PinnedBuffer of this device, the driver may block for the
  // copy.
  template <typename T>
  Event upload_async(const Buffer<T>& to, std::type_identity_t<std::span<const T>> from) {
    return start_upload(to, std::as_bytes(from));
  }
  template <typename T>
  Event read_async(const Buffer<T>& from, std::type_identity_t<std::span<T>> to) {
    return start_read(from, std::as_writable_bytes(to));
  }

  // Issues the launches that the step depends on, and calls `callback` on this thread to queue
  // another library's work on the native stream. Later uses of the declared buffers follow that
  // work, on any queue. Rethrows what the callback throws. Throws kUnsupported on "vulkan".
  void external(const ExternalUses& uses, const std::function<void(const ExternalStep&)>& callback);

  // Issues the window, and then the run's blocks. This thread must have taken the run, and may
  // change or release it as soon as this returns. A slot without a binding has its declared buffer.
  // Throws before anything runs if a geometry, offset, count or binding is wrong, if a thread would
  // certainly go out of bounds, or if a kernel does not compile.
  void submit(const Run& run, std::span<const Binding> bindings = {});
  void submit(const Run& run, std::initializer_list<Binding> bindings);
  // Checks, proves, compiles and allocates what such a submit would, and runs no block. It waits
  // for fused code in every mode of compilation.
  void prepare(const Run& run, std::span<const Binding> bindings = {});
  void prepare(const Run& run, std::initializer_list<Binding> bindings);

  // Issues the window, and returns the driver's stream, which is valid while the queue lives. Later
  // launches reach the stream only as they are issued. Throws kUnsupported on "vulkan".
  void* native_stream();
  // Waits for every queue's work on the buffer, and returns the driver's handle, which is valid
  // while the buffer lives. From then on no store to that memory is removed. Throws kUnsupported on
  // "vulkan".
  NativeMemory native_memory(const AnyBuffer& buffer);

  // Declares that the contents are not needed any more, so that waiting launches need not store
  // them. The contents are unspecified until they are written again.
  void discard(const AnyBuffer& buffer);

  // Makes later work wait for the event, which may be of any queue or device, or a host event.
  // Returns at once.
  void wait(const Event& event);
  // Has the queue's own thread call `function` after the earlier work, and later work wait for that
  // call. Returns at once. The function must not wait for this queue's later work: finish() and
  // read() throw there. If the function throws, the next wait throws kInternal.
  void call(std::function<void()> function);

  // Issues everything that no host event holds back. On "cpu" and "interpreter" that runs the
  // kernels.
  void flush();
  // Issues everything, and waits for it. Throws the queue's pending error.
  void finish();
  // Whether finish() could change anything that the host sees, besides a clock: memory that is
  // host-visible or exported, a transfer, a host call, a kernel's messages or another queue's work.
  bool has_visible_work() const;

  // An event after all the work so far. Recording issues nothing.
  Event record();
  // An event with a time, for Event::since(). It issues everything, so nothing fuses across it.
  Event timestamp();
  // A timestamp that issues nothing. Within a fused launch, each member counts for an equal share
  // of the time.
  Event mark();
  // Switches the flush timer off while the result lives.
  [[nodiscard]] Batch batch();
  // Launches that are still in the window count as submitted, and not yet as issued.
  QueueStatistics statistics() const;

 private:
  friend struct detail::Access;
  explicit Queue(std::shared_ptr<detail::QueueState> state) : state_(std::move(state)) {}

  Event start_upload(const AnyBuffer& to, std::span<const std::byte> from, bool waits = false);
  Event start_read(const AnyBuffer& from, std::span<std::byte> to, bool waits = false);

  void fill_with(const AnyBuffer& buffer, std::uint64_t pattern);
  void copy_bytes(const AnyBuffer& from, const AnyBuffer& to);
  void upload_bytes(const AnyBuffer& to, std::span<const std::byte> from);
  void read_bytes(const AnyBuffer& from, std::span<std::byte> to);
  detail::QueueState& state() const;
  detail::QueueState& uncaptured(const char* action, bool waits = true) const;

  std::shared_ptr<detail::QueueState> state_;
};

// exit() usually finishes the work of every queue that still exists. After this call it does not,
// which is for a program that the user has interrupted: nothing else can stop a kernel. Destroying
// a queue still waits for its work.
SAREK_API void abandon_work_at_exit() noexcept;

}  // namespace sarek

template <>
struct std::tuple_size<sarek::Dim3> : std::integral_constant<std::size_t, 3> {};
template <std::size_t kAxis>
struct std::tuple_element<kAxis, sarek::Dim3> : std::type_identity<std::int64_t> {};
template <>
struct std::tuple_size<sarek::Offset> : std::tuple_size<sarek::Dim3> {};
template <std::size_t kAxis>
struct std::tuple_element<kAxis, sarek::Offset> : std::tuple_element<kAxis, sarek::Dim3> {};
