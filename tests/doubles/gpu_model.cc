#include "tests/doubles/gpu_model.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <utility>

#include "tests/doubles/controls.h"
#include "tests/doubles/violation.h"

namespace sarek::doubles {
namespace {

void require_current(int device) {
  require(GpuModel::current_device >= 0, "no context is current");
  require(GpuModel::current_device == device,
          "an object of another device than the current one is used");
}

template <typename T>
int device_of_entry(const T& entry) {
  if constexpr (requires { entry->device; }) {
    return entry->device;
  } else {
    return entry.device;
  }
}

template <typename Map>
auto& live(Map& objects, void* handle, const char* what) {
  const auto found = objects.find(handle);
  require(found != objects.end(),
          std::string("no such ") + what + " exists, or it has been destroyed");
  require_current(device_of_entry(found->second));
  return found->second;
}

int current() {
  require_current(GpuModel::current_device);
  return GpuModel::current_device;
}

}  // namespace

GpuModel& GpuModel::get() {
  static GpuModel model;
  return model;
}

GpuModel::~GpuModel() {
  // An unedited program keeps its devices to the end.
  if (dlsym(RTLD_DEFAULT, "__cudaSarekFinishVisibleWork") != nullptr ||
      std::getenv("SAREK_OPENCL_VENDORS") != nullptr)
    return;
  for (int device = 0; device < kDeviceCount; ++device) require_nothing_left(device);
}

void GpuModel::require_nothing_left(int device) const {
  const auto none = [&](const auto& objects, const char* what) {
    for (const auto& [handle, object] : objects)
      require(device_of_entry(object) != device, std::string(what) + " has leaked");
  };
  none(modules_, "a module");
  none(blocks_, "memory");
  none(streams_, "a stream");
  none(events_, "an event");
  none(graphs_, "a graph");
}

int GpuModel::take_injected(const std::string& name) {
  const auto node = injected_.extract(name);
  return node ? node.mapped() : kSuccess;
}

int GpuModel::enter(const std::string& name) {
  const std::string plain = name.substr(0, name.find("_v2"));
  ++counts_[plain];
  return take_injected(plain);
}

void* GpuModel::new_handle() { return std::bit_cast<void*>(handles_ += 16); }

void GpuModel::note_unsafe_in_capture() {
  is_capture_invalid_ |= captures_ > 0 && !is_capture_relaxed;
}

int GpuModel::load_module(void** module, ModuleCode code) {
  note_unsafe_in_capture();
  for (const auto& [name, bytes] : code.variables)
    blocks_[bytes.data()] = {current(), false, false, bytes};
  modules_[*module = new_handle()] = std::make_shared<Module>(Module{current(), std::move(code)});
  return kSuccess;
}

int GpuModel::unload_module(void* module) {
  const std::shared_ptr<Module>& own = live(modules_, module, "module");
  require(own.use_count() == 1, "a module is unloaded while a launch of it is pending");
  for (const auto& [name, bytes] : own->code.variables) {
    require(blocks_.extract(bytes.data()).mapped().pending_uses.use_count() == 1,
            "a module is unloaded while work on a variable of it is pending");
  }
  std::erase_if(functions_, [&](const auto& entry) { return entry.second.module == module; });
  modules_.erase(module);
  return kSuccess;
}

int GpuModel::get_function(void** function, void* module, const char* name,
                           unsigned dynamic_bytes) {
  std::optional<KernelCode> kernel = live(modules_, module, "module")->code.find_kernel(name);
  if (!kernel) return kNotFound;
  dynamic_bytes -= std::min(dynamic_bytes, kernel->static_shared_bytes);
  functions_[*function = new_handle()] = {current(), module, *std::move(kernel), dynamic_bytes};
  return kSuccess;
}

int GpuModel::get_variable(void** address, size_t* bytes, void* module, const char* name) {
  const auto& variables = live(modules_, module, "module")->code.variables;
  if (!variables.contains(name)) return kNotFound;
  *address = variables.at(name).data();
  if (bytes != nullptr) *bytes = variables.at(name).size();
  return kSuccess;
}

unsigned GpuModel::static_shared_bytes(void* function) {
  return live(functions_, function, "function").kernel.static_shared_bytes;
}

int GpuModel::allow_dynamic_bytes(void* function, unsigned bytes) {
  live(functions_, function, "function").dynamic_bytes = bytes;
  return kSuccess;
}

int GpuModel::allocate(void** address, size_t bytes, bool is_pinned, bool is_mapped) {
  note_unsafe_in_capture();
  require(bytes != 0, "no bytes are allocated");
  if (bytes > kDeviceBytes - allocated_bytes_) return kOutOfMemory;
  allocated_bytes_ += bytes;
  constexpr size_t kAlignment = 256;  // As both drivers promise.
  *address = std::aligned_alloc(kAlignment, (bytes + kAlignment - 1) / kAlignment * kAlignment);
  char* const start = static_cast<char*>(std::memset(*address, 0xcd, bytes));
  blocks_[start] = {current(), is_pinned, is_mapped, {start, bytes}, {start, std::free}};
  return kSuccess;
}

int GpuModel::free(void* address, bool is_pinned) {
  note_unsafe_in_capture();
  const auto block = blocks_.find(static_cast<char*>(address));
  require(block != blocks_.end() && block->second.storage && block->second.is_pinned == is_pinned,
          "what is freed was not allocated so");
  require_current(block->second.device);
  require(block->second.pending_uses.use_count() == 1,
          "memory is freed while work on it is pending");
  allocated_bytes_ -= block->second.bytes.size();
  blocks_.erase(block);
  return kSuccess;
}

int GpuModel::map_host(void* address, size_t bytes) {
  require(block_at(address, 1) == nullptr, "memory is registered twice");
  char* const start = static_cast<char*>(address);
  blocks_[start] = {current(), true, true, {start, bytes}};
  return kSuccess;
}

int GpuModel::unmap_host(void* address) {
  const auto block = blocks_.find(static_cast<char*>(address));
  require(block != blocks_.end() && block->second.is_mapped && !block->second.storage,
          "what is unregistered was not registered");
  require(block->second.pending_uses.use_count() == 1,
          "memory is unregistered while work on it is pending");
  blocks_.erase(block);
  return kSuccess;
}

GpuModel::Block* GpuModel::block_at(const void* address, size_t bytes) {
  auto block = blocks_.upper_bound(static_cast<const char*>(address));
  if (block == blocks_.begin()) return nullptr;
  --block;
  const size_t offset = static_cast<const char*>(address) - block->first;
  return offset + bytes <= block->second.bytes.size() ? &block->second : nullptr;
}

int GpuModel::find_range(const void* address, void** base, size_t* size) {
  Block* block = block_at(address, 1);
  if (block == nullptr || block->device != current()) return kNotFound;
  *base = block->bytes.data();
  *size = block->bytes.size();
  return kSuccess;
}

std::span<char> GpuModel::reachable_from(int device, const char* address) {
  const Block* block = block_at(address, 1);
  if (block == nullptr || block->device != device || (block->is_pinned && !block->is_mapped))
    return {};
  return block->bytes;
}

std::shared_ptr<int> GpuModel::use_device_memory(const void* address, size_t bytes) {
  const Block* block = block_at(address, bytes);
  require(block != nullptr && (!block->is_pinned || block->is_mapped),
          "a range lies outside all device memory");
  require_current(block->device);
  return block->pending_uses;
}

int GpuModel::create_stream(void** stream, bool is_non_blocking) {
  require(is_non_blocking, "a stream would wait for the default stream");
  (streams_[*stream = new_handle()] = std::make_shared<Stream>())->device = current();
  return kSuccess;
}

int GpuModel::destroy_stream(void* stream) {
  require(live(streams_, stream, "stream")->pending.empty(),
          "a stream is destroyed with work pending");
  streams_.erase(stream);
  return kSuccess;
}

std::shared_ptr<GpuModel::Stream> GpuModel::stream_of(void* handle) {
  if (handle != nullptr) return live(streams_, handle, "stream");
  std::shared_ptr<Stream>& stream = default_streams_[current()];
  if (!stream) (stream = std::make_shared<Stream>())->device = current();
  return stream;
}

int GpuModel::device_of(void* stream) {
  return stream == nullptr ? current() : streams_.at(stream)->device;
}
bool GpuModel::is_capturing(void* stream) { return stream_of(stream)->captured.has_value(); }

void GpuModel::begin_capture(void* stream) {
  streams_.at(stream)->captured.emplace();
  ++captures_;
}

int GpuModel::end_capture(void* stream) {
  --captures_;
  const int captured = std::ssize(*std::exchange(streams_.at(stream)->captured, std::nullopt));
  return std::exchange(is_capture_invalid_, false) ? -1 : captured;
}

int GpuModel::enqueue(void* stream, std::function<void()> operation) {
  Stream& own = *stream_of(stream);
  if (fault_ != kSuccess) return fault_;
  if (own.captured) {
    own.captured->push_back(std::move(operation));
  } else {
    own.pending.push_back(std::move(operation));
  }
  return kSuccess;
}

void GpuModel::run_through(Stream& stream, size_t position) {
  for (; stream.finished < position; ++stream.finished) {
    stream.pending.front()();
    stream.pending.pop_front();
  }
}

GpuModel::Node GpuModel::copy_arguments(const Launch& launch, const void* end_marker) {
  require(launch.parameters == nullptr || launch.extra == nullptr, "the arguments are given twice");
  std::vector<char> arguments;
  if (void** parameter = launch.parameters) {
    const KernelCode& kernel = live(functions_, launch.function, "function").kernel;
    arguments.resize(kernel.argument_bytes);
    for (const shim::Argument& argument : kernel.arguments)
      std::memcpy(&arguments[argument.offset], *parameter++, argument.size);
  }
  if (void** extra = launch.extra) {
    require(std::bit_cast<uintptr_t>(extra[0]) == 1 && std::bit_cast<uintptr_t>(extra[2]) == 2 &&
                extra[4] == end_marker,
            "the list of extra options is malformed");
    arguments.assign(static_cast<char*>(extra[1]),
                     static_cast<char*>(extra[1]) + *static_cast<size_t*>(extra[3]));
  }
  return {launch, arguments};
}

int GpuModel::launch(const Launch& launch, const void* end_marker) {
  return start(copy_arguments(launch, end_marker), launch.stream);
}

int GpuModel::start(const Node& node, void* stream, const std::shared_ptr<int>& graph) {
  const Launch& launch = node.launch;
  const std::vector<char>& arguments = node.arguments;
  const Function& function = live(functions_, launch.function, "function");
  const KernelCode& kernel = function.kernel;
  const auto [x, y, z] = launch.threads;
  require(x * y * z - 1 < 1024 && z <= 64, "a group's shape is beyond the limits");
  require(launch.groups.x != 0 && launch.groups.y - 1 < 65535 && launch.groups.z - 1 < 65535,
          "a grid's shape is beyond the limits");
  require(launch.shared_bytes <= function.dynamic_bytes,
          "a launch takes more shared memory than its function may");
  if (x * y * z > kernel.max_threads) return kLaunchOutOfResources;

  require(arguments.size() == kernel.argument_bytes, "the arguments' size is not the kernel's");
  std::vector<std::shared_ptr<int>> uses = {graph};
  for (const auto& [offset, size, is_pointer] : kernel.arguments) {
    void* pointer = nullptr;
    if (size == sizeof pointer) std::memcpy(static_cast<void*>(&pointer), &arguments[offset], size);
    if (is_pointer ? pointer != nullptr : block_at(pointer, 0) != nullptr)
      uses.push_back(use_device_memory(pointer, 0));
  }
  return enqueue(
      stream, [this, &kernel, launch, arguments, uses, module = modules_.at(function.module)] {
        const auto find_memory = [&](const char* at) { return reachable_from(module->device, at); };
        if (fault_ == kSuccess) fault_ = take_injected("kernel");
        if (fault_ == kSuccess) fault_ = kernel.run(launch, arguments, find_memory);
      });
}

int GpuModel::fill(void* to, int value, size_t bytes, void* stream) {
  return enqueue(stream,
                 [=, use = use_device_memory(to, bytes)] { std::memset(to, value, bytes); });
}

// The driver stages pageable memory before it returns, and reads into it at once.
int GpuModel::copy(void* to, const void* from, size_t bytes, void* stream, bool is_to_device) {
  const std::shared_ptr<int> use = use_device_memory(is_to_device ? to : from, bytes);
  if (const Block* host = block_at(is_to_device ? from : to, bytes)) {
    require(host->is_pinned, "device memory is passed as the host's");
    return enqueue(stream, [to, from, bytes, use, other = host->pending_uses] {
      std::memcpy(to, from, bytes);
    });
  }
  if (is_to_device) {
    return enqueue(stream, [to, use, staged = std::string(static_cast<const char*>(from), bytes)] {
      std::ranges::copy(staged, static_cast<char*>(to));
    });
  }
  Stream& own = *stream_of(stream);
  require(!own.captured, "a blocking copy is captured");
  run_through(own, own.finished + own.pending.size());
  std::memcpy(to, from, bytes);
  return fault_;
}

int GpuModel::copy_within(void* to, const void* from, size_t bytes, void* stream) {
  return enqueue(
      stream, [=, target = use_device_memory(to, bytes), source = use_device_memory(from, bytes)] {
        std::memcpy(to, from, bytes);
      });
}

GpuModel::Graph& GpuModel::graph_of(void* handle, bool is_executable) {
  Graph& graph = live(graphs_, handle, "graph");
  require((graph.source != nullptr) == is_executable, "a graph and its executable are confused");
  return graph;
}

int GpuModel::create_graph(void** graph) {
  graphs_[*graph = new_handle()] = {current()};
  return kSuccess;
}

int GpuModel::add_node(void** node, void* graph, std::span<void* const> dependencies,
                       const Launch& launch, const void* end_marker) {
  std::map<void*, Node>& nodes = graph_of(graph, false).nodes;
  require(nodes.empty() ? dependencies.empty()
                        : dependencies.size() == 1 && dependencies[0] == nodes.rbegin()->first,
          "a node does not wait for the one before it");
  live(functions_, launch.function, "function");
  nodes[*node = new_handle()] = copy_arguments(launch, end_marker);
  return kSuccess;
}

int GpuModel::instantiate(void** executable, void* graph) {
  note_unsafe_in_capture();
  const Graph& source = graph_of(graph, false);
  graphs_[*executable = new_handle()] = {current(), graph, source.nodes, source.captured};
  return kSuccess;
}

int GpuModel::set_node(void* executable, void* node, const Launch& launch, const void* end_marker) {
  Graph& own = graph_of(executable, true);
  require(graph_of(own.source, false).nodes.contains(node), "a node is another graph's");
  require(own.nodes[node].launch.function == launch.function, "a node's function is changed");
  own.nodes[node] = copy_arguments(launch, end_marker);
  return kSuccess;
}

int GpuModel::launch_graph(void* executable, void* stream) {
  const Graph& own = graph_of(executable, true);
  for (const auto& [handle, node] : own.nodes) {
    if (const int result = start(node, stream, own.pending_uses); result != kSuccess) return result;
  }
  for (const std::function<void()>& operation : own.captured)
    enqueue(stream, [operation, use = own.pending_uses] { operation(); });
  return own.captured.empty() ? kSuccess : fault_;
}

int GpuModel::end_capture_as_graph(void* stream, void** graph) {
  require(is_capturing(stream), "a capture ends that has not begun");
  graphs_[*graph = new_handle()] = {current(), nullptr, {}, *stream_of(stream)->captured};
  require(end_capture(stream) >= 0, "a capture has been invalidated");
  return kSuccess;
}

int GpuModel::destroy_graph(void* graph, bool is_executable) {
  const Graph& own = graph_of(graph, is_executable);
  require(own.pending_uses.use_count() == 1,
          "a graph is destroyed while a launch of it is pending");
  for (const auto& [handle, node] : own.nodes) live(functions_, node.launch.function, "function");
  graphs_.erase(graph);
  return kSuccess;
}

int GpuModel::create_event(void** event, bool is_timed) {
  events_[*event = new_handle()] = {current(), is_timed};
  return kSuccess;
}

int GpuModel::destroy_event(void* event) {
  live(events_, event, "event");
  events_.erase(event);
  return kSuccess;
}

int GpuModel::record(void* event, void* stream) {
  Event& own = live(events_, event, "event");
  own.stream = stream_of(stream);
  own.time = std::make_shared<double>();
  const int result = enqueue(stream, [time = own.time] {
    *time = std::chrono::duration<double, std::milli>(
                std::chrono::steady_clock::now().time_since_epoch())
                .count();
  });
  own.position = own.stream->finished + own.stream->pending.size();
  return result;
}

int GpuModel::wait_for(void* stream, void* event) {
  const Event& own = live(events_, event, "event");
  require(own.stream != nullptr, "an event is awaited before it is recorded");
  return enqueue(stream,
                 [other = own.stream, position = own.position] { run_through(*other, position); });
}

// Polling must see progress, so each query lets one more operation run.
int GpuModel::query(void* event) {
  note_unsafe_in_capture();
  const Event& own = live(events_, event, "event");
  require(own.stream != nullptr, "an event is queried before it is recorded");
  if (own.stream->finished >= own.position) return fault_;
  run_through(*own.stream, own.stream->finished + 1);
  return kNotReady;
}

int GpuModel::synchronize(void* event) {
  note_unsafe_in_capture();
  const Event& own = live(events_, event, "event");
  require(own.stream != nullptr, "an event is awaited before it is recorded");
  run_through(*own.stream, own.position);
  return fault_;
}

int GpuModel::synchronize_stream(void* stream) {
  Stream& own = *stream_of(stream);
  require(!own.captured, "a stream is awaited while it is captured");
  run_through(own, own.finished + own.pending.size());
  return fault_;
}

int GpuModel::synchronize_device() {
  is_capture_invalid_ |= captures_ > 0;
  const auto finish = [](const auto& streams) {
    for (const auto& [handle, stream] : streams) {
      if (stream->device == current())
        run_through(*stream, stream->finished + stream->pending.size());
    }
  };
  finish(streams_);
  finish(default_streams_);
  return fault_;
}

int GpuModel::elapsed(float* milliseconds, void* start, void* end) {
  const auto time_of = [&](void* event) {
    const Event& own = live(events_, event, "event");
    require(own.is_timed && own.stream != nullptr && own.stream->finished >= own.position,
            "an event has no time");
    return *own.time;
  };
  *milliseconds = static_cast<float>(time_of(end) - time_of(start));
  return kSuccess;
}

}  // namespace sarek::doubles

using sarek::doubles::GpuModel;

void sarek_double_fail(const char* call, int result) {
  GpuModel::call(__func__, [&](GpuModel& model) { return model.inject(call, result), 0; });
}

int sarek_double_count(const char* call) {
  return GpuModel::call(__func__, [&](GpuModel& model) { return model.count(call); });
}

void sarek_double_begin_capture(void* stream) {
  GpuModel::call(__func__, [&](GpuModel& model) { return model.begin_capture(stream), 0; });
}

int sarek_double_end_capture(void* stream) {
  return GpuModel::call(__func__, [&](GpuModel& model) { return model.end_capture(stream); });
}
