// What the classes of sarek._core hold. The GIL guards all of it, unless a comment says otherwise.
#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "runtime/python/extension/waits.h"
#include "sarek/submission.h"

namespace sarek::python {

[[noreturn]] inline void refuse(const std::string& message) {
  throw Error(ErrorCode::kInvalidArgument, message);
}

inline void add_to(QueueStatistics& sum, const QueueStatistics& more) {
  sum = {sum.submitted + more.submitted, sum.issued + more.issued, sum.fused + more.fused,
         sum.fallbacks + more.fallbacks};
}

struct StreamState {
  Queue queue;  // Thread-safe.
  size_t window;
  size_t unawaited = 0;                       // Commands since the host last waited for any.
  std::shared_future<void> interrupted = {};  // The wait that Ctrl-C has left behind, if any.
};

// Never destroyed. It owns its queues, since the destructor of one waits for its work, which
// neither Python's collector nor its exit may do.
struct OpenDevice {
  // Every use of the library goes through this or check_process(): after a fork, its threads are
  // gone.
  const Device& get() const {
    check_process();
    return device;
  }
  void check_process() const {
    if (forks == fork_count()) return;
    throw Error(ErrorCode::kUnsupported,
                "this belongs to a device that was opened before the process forked; compile and "
                "allocate anew in the child, or use multiprocessing's 'spawn'");
  }

  const Device device;
  const bool runs_on_host;  // Its kernels run on the thread that issues them.
  const int forks = fork_count();
  std::vector<std::shared_ptr<StreamState>> streams = {};  // The default one is the first.
  QueueStatistics of_dropped_streams = {};
  uint64_t exports_begun = 0;
};

// As run_interruptibly(). The library reports a fault once, and perhaps to a wait that has been
// interrupted. So the stream's next one takes that up first, and throws its error.
void await(const std::shared_ptr<StreamState>& stream, std::function<void(Queue&)> work);
// Issues the stream's work, waits for it, and throws what went wrong in it.
void finish(const std::shared_ptr<StreamState>& stream);

struct DeviceHandle {
  OpenDevice* open;
};

struct StreamHandle {
  OpenDevice* device;
  std::shared_ptr<StreamState> state;
};

// What an array and its views share. When the last of them goes, the library sees a temporary.
struct Memory {
  // Whether another library can see it, and so must find each launch on it done.
  bool is_shared() const { return is_foreign || exports != 0; }

  OpenDevice* const device;
  const Buffer<std::byte> bytes;
  const bool is_foreign = false;
  const bool is_read_only = false;
  std::atomic<int> exports = 0;              // Their consumers end them on any thread.
  Buffer<std::byte> by_address = {};         // Lets the library find it from a raw pointer.
  const StreamState* last_stream = nullptr;  // Only compared.
};

// The base of sarek.Array. It is destroyed under the GIL, so jobs take its buffers instead.
struct View {
  ~View() {
    memory = nullptr;
    typed = bytes = {};
    release_held();
  }

  std::shared_ptr<Memory> memory;
  Buffer<std::byte> bytes;
  AnyBuffer typed;  // The same, as a launch checks them.
};

// The base of sarek.Kernel.
struct KernelHandle {
  OpenDevice* device;
  Kernel kernel;
};

}  // namespace sarek::python
