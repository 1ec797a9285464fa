// A double of libcuda. Device 0 is an sm_90, or what SAREK_TEST_CAPABILITY says, such as 75. Device
// 1 is newer than any NVRTC, so it takes only PTX. SAREK_TEST_DRIVER_VERSION, such as 12040, makes
// the driver an older one.
#include <cuda.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "tests/doubles/cuda_image.h"
#include "tests/doubles/gpu_model.h"
#include "tests/doubles/violation.h"

using sarek::doubles::GpuModel;
using sarek::doubles::kDeviceCount;
using sarek::doubles::require;

static_assert(+sarek::doubles::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY &&
              +sarek::doubles::kNotReady == CUDA_ERROR_NOT_READY &&
              +sarek::doubles::kLaunchOutOfResources == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);

// NOLINTNEXTLINE(readability-identifier-naming)
struct CUctx_st {
  int references = 0;
};

namespace {

constexpr int kOptInSharedBytes = 227 << 10;

int capability_of(int device) {
  static const char* const chosen = std::getenv("SAREK_TEST_CAPABILITY");
  return device != 0 ? 990 : chosen != nullptr ? std::stoi(chosen) : 90;
}

bool is_initialised = false;
std::array<CUctx_st, kDeviceCount> primary_contexts;
// Like the real one, it still works while exit destroys static objects, so it has no destructor.
struct ContextStack {
  std::array<CUcontext, 64> entries;
  size_t depth;

  bool empty() const { return depth == 0; }
  CUcontext back() const { return entries.at(depth - 1); }
  void push_back(CUcontext context) { entries.at(depth++) = context; }
  void pop_back() { --depth; }
};
thread_local ContextStack context_stack = {};

int device_of(CUcontext context) { return static_cast<int>(context - primary_contexts.data()); }
void* pointer(CUdeviceptr address) { return std::bit_cast<void*>(address); }

template <typename Handle>
void** out(Handle* handle) {
  return reinterpret_cast<void**>(handle);
}

template <typename Body>
CUresult call(const char* name, const Body& body) {
  return static_cast<CUresult>(GpuModel::call(name, [&](GpuModel& model) -> int {
    require(is_initialised, "cuInit has not been called");
    GpuModel::current_device = context_stack.empty() ? -1 : device_of(context_stack.back());
    require(context_stack.empty() || context_stack.back()->references > 0,
            "the current context has been released");
    return body(model);
  }));
}

#define SAREK_CALL(...) \
  return call(__func__, [&]([[maybe_unused]] GpuModel& model) -> int { return __VA_ARGS__; })

template <typename T, typename U>
int give(T* to, U value) {
  *to = value;
  return CUDA_SUCCESS;
}

int attribute_of(CUdevice_attribute which, CUdevice device) {
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability_of(device) / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability_of(device) % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kOptInSharedBytes},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 228 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 0x7fffffff},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535}};
  return values.at(which);
}

sarek::doubles::Launch launch_of(const CUDA_KERNEL_NODE_PARAMS& node) {
  return {node.func,
          {node.gridDimX, node.gridDimY, node.gridDimZ},
          {node.blockDimX, node.blockDimY, node.blockDimZ},
          node.sharedMemBytes,
          nullptr,
          node.kernelParams,
          node.extra};
}

// A CUBIN suits only its own architecture, and PTX all later ones too.
bool runs_here(const std::string& architecture) {
  const int number = std::stoi(architecture.substr(architecture.find('_') + 1));
  const int own = capability_of(GpuModel::current_device);
  return architecture.starts_with("sm_") ? number == own : number <= own;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuGetErrorName(CUresult result, const char** name) {
  const std::map<CUresult, const char*> names = {
      {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
      {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
      {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS"}};
  *name = names.contains(result) ? names.at(result) : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult result, const char** text) {
  return cuGetErrorName(result, text);
}

// The real NVRTC looks here for the driver's cache.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuInit(unsigned flags) {
  require(flags == 0, "cuInit takes no flags");
  return static_cast<CUresult>(
      GpuModel::call(__func__, [](GpuModel&) { return give(&is_initialised, true); }));
}

CUresult cuDriverGetVersion(int* version) {
  const char* pretended = std::getenv("SAREK_TEST_DRIVER_VERSION");
  SAREK_CALL(give(version, pretended != nullptr ? std::stoi(pretended) : CUDA_VERSION));
}
CUresult cuDeviceGetCount(int* count) { SAREK_CALL(give(count, kDeviceCount)); }
CUresult cuDeviceGet(CUdevice* device, int index) {
  SAREK_CALL(index >= 0 && index < kDeviceCount ? give(device, index) : CUDA_ERROR_INVALID_DEVICE);
}
CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  SAREK_CALL(std::strncpy(name, "test double", size), 0);
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  SAREK_CALL(give(value, attribute_of(which, device)));
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  SAREK_CALL(give(bytes, sarek::doubles::kDeviceBytes));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  SAREK_CALL(++primary_contexts.at(device).references, give(context, &primary_contexts[device]));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call(__func__, [&](GpuModel& model) {
    require(primary_contexts.at(device).references-- > 0,
            "a context is released more often than retained");
    if (primary_contexts[device].references == 0) model.require_nothing_left(device);
    return 0;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const bool is_live = std::ranges::any_of(
      primary_contexts, [&](const CUctx_st& own) { return &own == context && own.references > 0; });
  SAREK_CALL(is_live ? (context_stack.push_back(context), CUDA_SUCCESS)
                     : CUDA_ERROR_INVALID_CONTEXT);
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  require(!context_stack.empty(), "there is no context to pop");
  SAREK_CALL(give(context, context_stack.back()), context_stack.pop_back(), 0);
}

CUresult cuCtxGetDevice(CUdevice* device) {
  SAREK_CALL(context_stack.empty() ? CUDA_ERROR_INVALID_CONTEXT
                                   : give(device, GpuModel::current_device));
}
CUresult cuCtxSynchronize() { SAREK_CALL(model.synchronize_device()); }

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  const bool was_relaxed =
      std::exchange(GpuModel::is_capture_relaxed, *mode == CU_STREAM_CAPTURE_MODE_RELAXED);
  SAREK_CALL(
      give(mode, was_relaxed ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const std::optional<sarek::doubles::ModuleCode> code = sarek::doubles::load_cuda_image(image);
  SAREK_CALL(code && runs_here(code->architecture) ? model.load_module(out(module), *code)
                                                   : CUDA_ERROR_NO_BINARY_FOR_GPU);
}
CUresult cuModuleUnload(CUmodule module) { SAREK_CALL(model.unload_module(module)); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  SAREK_CALL(model.get_function(out(function), module, name, 48 << 10));
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  void* start = nullptr;
  const CUresult result = call(
      __func__, [&](GpuModel& model) { return model.get_variable(&start, bytes, module, name); });
  if (address != nullptr) *address = std::bit_cast<CUdeviceptr>(start);
  return result;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
  require(which == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, "the double lacks this attribute");
  SAREK_CALL(give(value, model.static_shared_bytes(function)));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  return call(__func__, [&](GpuModel& model) {
    require(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
                value + model.static_shared_bytes(function) <= kOptInSharedBytes,
            "the attribute cannot be set so");
    return model.allow_dynamic_bytes(function, value);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups_x, unsigned groups_y,
                        unsigned groups_z, unsigned x, unsigned y, unsigned z,
                        unsigned shared_bytes, CUstream stream, void** parameters, void** extra) {
  SAREK_CALL(model.launch({function,
                           {groups_x, groups_y, groups_z},
                           {x, y, z},
                           shared_bytes,
                           stream,
                           parameters,
                           extra},
                          CU_LAUNCH_PARAM_END));
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned groups_x, unsigned groups_y,
                                   unsigned groups_z, unsigned x, unsigned y, unsigned z,
                                   unsigned shared_bytes, CUstream stream, void** parameters) {
  SAREK_CALL(model.launch({function,
                           {groups_x, groups_y, groups_z},
                           {x, y, z},
                           shared_bytes,
                           stream,
                           parameters,
                           nullptr,
                           true},
                          nullptr));
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  void* start = nullptr;
  const CUresult result =
      call(__func__, [&](GpuModel& model) { return model.allocate(&start, bytes, false); });
  *address = std::bit_cast<CUdeviceptr>(start);
  return result;
}
CUresult cuMemFree(CUdeviceptr address) { SAREK_CALL(model.free(pointer(address), false)); }
CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  SAREK_CALL(model.allocate(address, bytes, true, (flags & CU_MEMHOSTALLOC_DEVICEMAP) != 0));
}
CUresult cuMemFreeHost(void* address) { SAREK_CALL(model.free(address, true)); }
CUresult cuMemHostRegister(void* address, size_t bytes, unsigned flags) {
  require(flags == CU_MEMHOSTREGISTER_DEVICEMAP, "registered memory is not mapped");
  SAREK_CALL(model.map_host(address, bytes));
}
CUresult cuMemHostUnregister(void* address) { SAREK_CALL(model.unmap_host(address)); }
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned /*flags*/) {
  size_t size = 0;
  *address = std::bit_cast<CUdeviceptr>(host);
  SAREK_CALL(model.find_range(host, &host, &size));
}
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  SAREK_CALL(model.enqueue(stream, [=] { function(data); }));
}
CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  void* start = nullptr;
  const CUresult result = call(
      __func__, [&](GpuModel& model) { return model.find_range(pointer(address), &start, size); });
  *base = std::bit_cast<CUdeviceptr>(start);
  return result;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  SAREK_CALL(model.fill(pointer(to), value, bytes, stream));
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  SAREK_CALL(model.copy(pointer(to), from, bytes, stream, true));
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  SAREK_CALL(model.copy_within(pointer(to), pointer(from), bytes, stream));
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  SAREK_CALL(model.copy(to, pointer(from), bytes, stream, false));
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  SAREK_CALL(model.create_stream(out(stream), flags == CU_STREAM_NON_BLOCKING));
}
CUresult cuStreamDestroy(CUstream stream) { SAREK_CALL(model.destroy_stream(stream)); }
CUresult cuStreamSynchronize(CUstream stream) { SAREK_CALL(model.synchronize_stream(stream)); }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  SAREK_CALL(model.begin_capture(stream), 0);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  SAREK_CALL(model.end_capture_as_graph(stream, out(graph)));
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  SAREK_CALL(give(context, &primary_contexts[model.device_of(stream)]));
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  SAREK_CALL(give(status, model.is_capturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                     : CU_STREAM_CAPTURE_STATUS_NONE));
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  SAREK_CALL(model.wait_for(stream, event));
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  SAREK_CALL(model.create_event(out(event), (flags & CU_EVENT_DISABLE_TIMING) == 0));
}
CUresult cuEventDestroy(CUevent event) { SAREK_CALL(model.destroy_event(event)); }
CUresult cuEventRecord(CUevent event, CUstream stream) { SAREK_CALL(model.record(event, stream)); }
CUresult cuEventQuery(CUevent event) { SAREK_CALL(model.query(event)); }
CUresult cuEventSynchronize(CUevent event) { SAREK_CALL(model.synchronize(event)); }

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  SAREK_CALL(flags == 0 ? model.create_graph(out(graph)) : CUDA_ERROR_INVALID_VALUE);
}
CUresult cuGraphDestroy(CUgraph graph) { SAREK_CALL(model.destroy_graph(graph, false)); }
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  SAREK_CALL(model.instantiate(out(executable), graph));
}
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  SAREK_CALL(model.launch_graph(executable, stream));
}
CUresult cuGraphExecDestroy(CUgraphExec executable) {
  SAREK_CALL(model.destroy_graph(executable, true));
}

// Like an old driver, this has only the first versions of these.
// NOLINTBEGIN(readability-identifier-naming)
#undef cuGraphAddKernelNode
extern "C" CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph,
                                         const CUgraphNode* dependencies, size_t count,
                                         const CUDA_KERNEL_NODE_PARAMS* kernel) {
  SAREK_CALL(model.add_node(out(node), graph, {reinterpret_cast<void* const*>(dependencies), count},
                            launch_of(*kernel), CU_LAUNCH_PARAM_END));
}
#undef cuGraphExecKernelNodeSetParams
extern "C" CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                                   const CUDA_KERNEL_NODE_PARAMS* kernel) {
  SAREK_CALL(model.set_node(executable, node, launch_of(*kernel), CU_LAUNCH_PARAM_END));
}
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  SAREK_CALL(model.elapsed(milliseconds, start, end));
}
// NOLINTEND(readability-identifier-naming)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
