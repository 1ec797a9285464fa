// The GPUs behind the doubles of CUDA's and HIP's drivers. They are as lazy as the specifications
// allow: work runs only when something waits for it, so a missing dependency gives a wrong result.
// Fresh memory holds garbage. Misuse ends the process, and so does a leak.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tests/doubles/gpu_code.h"

namespace sarek::doubles {

// Both drivers give these the same numbers.
enum Result : int {
  kSuccess = 0,
  kOutOfMemory = 2,
  kInvalidDevice = 101,
  kNotFound = 500,
  kNotReady = 600,
  kLaunchOutOfResources = 701,
};

inline constexpr int kDeviceCount = 2;
inline constexpr size_t kDeviceBytes = size_t{1} << 30;

class GpuModel {
 public:
  // The driver's double sets these two for the calling thread.
  static inline thread_local int current_device = -1;
  static inline thread_local bool is_capture_relaxed = false;

  // Every entry of a driver goes through this, which locks, counts and injects.
  template <typename Body>
  static int call(const char* name, const Body& body) {
    GpuModel& model = get();
    const std::scoped_lock lock(model.mutex_);
    const int injected = model.enter(name);
    return injected != kSuccess ? injected : body(model);
  }

  ~GpuModel();

  int load_module(void** module, ModuleCode code);
  int unload_module(void* module);
  int get_function(void** function, void* module, const char* name, unsigned dynamic_bytes);
  int get_variable(void** address, size_t* bytes, void* module, const char* name);
  unsigned static_shared_bytes(void* function);
  int allow_dynamic_bytes(void* function, unsigned bytes);

  int allocate(void** address, size_t bytes, bool is_pinned, bool is_mapped = false);
  int free(void* address, bool is_pinned);
  int map_host(void* address, size_t bytes);
  int unmap_host(void* address);
  int find_range(const void* address, void** base, size_t* size);

  int create_stream(void** stream, bool is_non_blocking);
  int destroy_stream(void* stream);
  int device_of(void* stream);
  bool is_capturing(void* stream);

  int enqueue(void* stream, std::function<void()> operation);
  int launch(const Launch& launch, const void* end_marker);
  int fill(void* to, int value, size_t bytes, void* stream);
  int copy(void* to, const void* from, size_t bytes, void* stream, bool is_to_device);
  int copy_within(void* to, const void* from, size_t bytes, void* stream);

  // A graph is a chain of kernel nodes. Their streams are ignored.
  int create_graph(void** graph);
  int add_node(void** node, void* graph, std::span<void* const> dependencies, const Launch& launch,
               const void* end_marker);
  int instantiate(void** executable, void* graph);
  int set_node(void* executable, void* node, const Launch& launch, const void* end_marker);
  int launch_graph(void* executable, void* stream);
  int end_capture_as_graph(void* stream, void** graph);  // It has operations in place of nodes.
  int destroy_graph(void* graph, bool is_executable);

  int create_event(void** event, bool is_timed);
  int destroy_event(void* event);
  int record(void* event, void* stream);
  int wait_for(void* stream, void* event);
  int query(void* event);
  int synchronize(void* event);
  int synchronize_stream(void* stream);
  int synchronize_device();
  int elapsed(float* milliseconds, void* start, void* end);

  void require_nothing_left(int device) const;

  // For controls.h.
  void inject(const std::string& name, int result) { injected_[name] = result; }
  int count(const std::string& name) { return counts_[name]; }
  void begin_capture(void* stream);
  int end_capture(void* stream);

 private:
  using Operations = std::vector<std::function<void()>>;

  struct Module {
    int device;
    ModuleCode code;
  };
  struct Function {
    int device;
    void* module;
    KernelCode kernel;
    unsigned dynamic_bytes;
  };
  struct Block {
    int device;
    bool is_pinned;
    bool is_mapped;  // Pinned, and in the device's address space too.
    std::span<char> bytes;
    std::shared_ptr<void> storage = nullptr;  // A module's variable has none of its own.
    std::shared_ptr<int> pending_uses = std::make_shared<int>();  // Counted by its copies.
  };
  struct Stream {
    int device = 0;
    std::deque<std::function<void()>> pending;
    size_t finished = 0;
    std::optional<Operations> captured;  // While it is being captured.
  };
  struct Event {
    int device;
    bool is_timed;
    std::shared_ptr<Stream> stream = nullptr;
    size_t position = 0;
    std::shared_ptr<double> time = nullptr;
  };

  // A launch whose arguments have been copied.
  struct Node {
    Launch launch;
    std::vector<char> arguments;
  };
  struct Graph {
    int device;
    void* source = nullptr;            // Of an executable one.
    std::map<void*, Node> nodes = {};  // Handles grow, so these are in order.
    Operations captured = {};
    std::shared_ptr<int> pending_uses = std::make_shared<int>();
  };

  Node copy_arguments(const Launch& launch, const void* end_marker);
  int start(const Node& node, void* stream, const std::shared_ptr<int>& graph = nullptr);
  Graph& graph_of(void* handle, bool is_executable);

  static GpuModel& get();
  int enter(const std::string& name);
  int take_injected(const std::string& name);
  void* new_handle();
  void note_unsafe_in_capture();
  std::shared_ptr<Stream> stream_of(void* handle);
  Block* block_at(const void* address, size_t bytes);
  std::span<char> reachable_from(int device, const char* address);
  std::shared_ptr<int> use_device_memory(const void* address, size_t bytes);
  static void run_through(Stream& stream, size_t position);

  std::recursive_mutex mutex_;
  std::map<std::string, int> injected_;
  std::map<std::string, int> counts_;
  uintptr_t handles_ = 0x1000;  // Never reused, so that a stale one is caught.
  std::map<void*, std::shared_ptr<Module>> modules_;
  std::map<void*, Function> functions_;
  std::map<const char*, Block> blocks_;
  std::map<void*, std::shared_ptr<Stream>> streams_;
  std::map<int, std::shared_ptr<Stream>> default_streams_;
  std::map<void*, Event> events_;
  std::map<void*, Graph> graphs_;
  size_t allocated_bytes_ = 0;
  int captures_ = 0;
  bool is_capture_invalid_ = false;
  int fault_ = kSuccess;  // It is sticky.
};

}  // namespace sarek::doubles
