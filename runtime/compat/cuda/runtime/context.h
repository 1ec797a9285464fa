// The devices that a program has used, and their streams. Neither is ever destroyed, so calls from
// static destructors find them, and a pointer to one stays valid. All is thread-safe.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/compat/boxes.h"
#include "runtime/compat/cuda/runtime/errors.h"
#include "sarek/sarek.h"

namespace sarek::cuda {

class Context;
struct Capture;

// Guards every table of the library. Nothing that waits or compiles runs under it.
std::mutex& table_mutex();

// Work for a stream, or a graph's node. It owns copies of its arguments.
struct Operation {
  std::function<void(Queue&)> run;
  bool is_recordable = true;  // It only launches, fills and copies, so a submission can hold it.
};

// Each has a queue. Those order their conflicting accesses by themselves; what is added here is the
// order between the legacy stream and the blocking ones, which the host can see.
class Stream {
 public:
  explicit Stream(Context& owner);

  // Throws the device's sticky error, if it has one or `wait` meets a fault.
  template <typename Wait>
  void watch_faults(const Wait& wait);
  // For what cannot be captured. The first adds no work.
  template <typename Look>
  void look_at_queue(const Look& look) {
    order_next_work();
    watch_faults([&] { look(queue_); });
  }
  template <typename Work>
  void with_queue(const Work& work) {
    look_at_queue(work);
    work_count_.fetch_add(1, std::memory_order_release);
  }
  // Runs it, or adds it to the capture.
  void add(Operation operation);

  // The last returns at once if the host could not tell. Under SAREK_LAZY_WAITS, all do.
  void synchronise();
  void await(const Event& own, uint64_t position);
  void finish_visible_work();

  // It counts the work so far.
  uint64_t position() const { return work_count_; }
  // Whether it is done. If a wait that returned at once has said so, this makes it true.
  bool poll(const Event& own, uint64_t position);

  bool is_captured() const { return is_captured_; }
  // With table_mutex().
  const std::shared_ptr<Capture>& capture() const { return capture_; }
  void set_capture(std::shared_ptr<Capture> capture);

  Context& context;
  std::atomic<unsigned> flags = cudaStreamDefault;

 private:
  friend class Context;

  void promise(uint64_t position);
  void order_next_work();
  void order_with_legacy_stream();
  [[noreturn]] void fail_with_fault(const Error& fault);

  Queue queue_;
  std::atomic<uint64_t> work_count_ = 0;
  std::atomic<uint64_t> promised_ = 0;
  std::atomic<bool> is_captured_ = false;
  // table_mutex() guards the rest.
  std::shared_ptr<Capture> capture_;
  bool is_live_ = true;
  uint64_t count_that_legacy_follows_ = 0;
  uint64_t legacy_count_followed_ = 0;
};

class Context {
 public:
  Context(int ordinal, Device opened);

  // These open devices as they are asked for. The back end is that of Device::open().
  static Context& at(int ordinal);
  static Context& current();
  static void choose(int ordinal);
  static int count();

  // Any handle, the special ones too.
  static Stream& find_stream(cudaStream_t handle);
  Stream& legacy_stream() { return *legacy_; }
  Stream& create_stream(unsigned flags);
  // Its work goes on, and its queue serves a later stream.
  static void destroy_stream(cudaStream_t handle);

  // For all streams, the destroyed ones too.
  void synchronise();
  void finish_visible_work();
  void flush();
  // Finishes the work, and forgets the settings and the sticky error.
  void reset();

  void check_sticky_error() const {
    if (sticky_code_ != cudaSuccess) throw_sticky_error();
  }
  [[noreturn]] void fail_for_good(cudaError_t code, const std::string& cause);

  const int index;
  const Device device;
  const int capability;
  const DeviceLimits launch_limits;  // No wider than CUDA's, so that what runs here runs there.
  std::atomic<unsigned> flags = 0;
  std::atomic<uint64_t> allocated_bytes = 0;
  std::atomic<uint64_t> freed_bytes = 0;  // Since flush(). Pending work may still hold them.
  std::once_flag has_tried_host_visible_memory;
  bool has_host_visible_memory = false;
  compat::BoxTransfers boxes{device};
  std::map<cudaLimit, size_t> limits;  // With table_mutex().

 private:
  friend class Stream;
  friend cudaError_t sticky_error();

  std::vector<Stream*> all_streams();
  [[noreturn]] void throw_sticky_error() const;

  std::atomic<cudaError_t> sticky_code_ = cudaSuccess;
  std::atomic<bool> has_other_streams_ = false;
  // table_mutex() guards these two.
  std::string sticky_cause_;
  std::deque<Stream> streams_;
  Stream* const legacy_;
};

template <typename Wait>
void Stream::watch_faults(const Wait& wait) {
  context.check_sticky_error();
  try {
    wait();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kFault) throw;
    fail_with_fault(error);
  }
}

// Those that are queued or running. They may wait for the program, so no call may wait for them
// unless CUDA's does.
inline std::atomic<int> pending_host_functions = 0;

// Of this thread's device. It opens none.
cudaError_t sticky_error();

// While one lives, stream 0 is this thread's own, as --default-stream per-thread asks.
struct PerThreadDefault {
  PerThreadDefault();
  ~PerThreadDefault();
  PerThreadDefault(const PerThreadDefault&) = delete;
  PerThreadDefault& operator=(const PerThreadDefault&) = delete;

  // What the handle means now, for a later call that may be made without one.
  static cudaStream_t settle(cudaStream_t handle);
};

}  // namespace sarek::cuda
