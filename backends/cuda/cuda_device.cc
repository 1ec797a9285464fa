#include "backends/cuda/cuda_device.h"

#include <cuda.h>

#include <tuple>

#include "backends/cuda/cuda_target.h"
#include "backends/driver/module_device.h"

namespace sarek::backends::cuda {
namespace {

struct CudaApi {
  using Address = CUdeviceptr;
  using Event = CUevent;
  using Executable = CUgraphExec;
  using Function = CUfunction;
  using Graph = CUgraph;
  using Module = CUmodule;
  using Node = CUgraphNode;
  using Stream = CUstream;

  static constexpr CUresult kSuccess = CUDA_SUCCESS;
  static constexpr CUresult kCaptureImplicit = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  static constexpr CUresult kNotReady = CUDA_ERROR_NOT_READY;
  static constexpr CUresult kNotFound = CUDA_ERROR_NOT_FOUND;
  static constexpr CUstreamCaptureStatus kNotCapturing = CU_STREAM_CAPTURE_STATUS_NONE;
  static constexpr unsigned kEventWithoutTiming = CU_EVENT_DISABLE_TIMING;
  static constexpr unsigned kNonBlockingStream = CU_STREAM_NON_BLOCKING;

  static Stream per_thread_stream() { return CU_STREAM_PER_THREAD; }
  static std::array<void*, 5> packed_arguments(void* block, size_t* size) {
    return {CU_LAUNCH_PARAM_BUFFER_POINTER, block, CU_LAUNCH_PARAM_BUFFER_SIZE, size,
            CU_LAUNCH_PARAM_END};
  }

  static CUDA_KERNEL_NODE_PARAMS kernel_node(Function function, const ir::Geometry& geometry,
                                             void** extra) {
    CUDA_KERNEL_NODE_PARAMS node = {};
    node.func = function;
    std::tie(node.gridDimX, node.gridDimY, node.gridDimZ) = std::tuple_cat(geometry.groups);
    std::tie(node.blockDimX, node.blockDimY, node.blockDimZ) = std::tuple_cat(geometry.threads);
    node.sharedMemBytes = geometry.shared_bytes;
    node.extra = extra;
    return node;
  }

  absl::Status explain(const std::string& call, int number) const {
    const auto result = static_cast<CUresult>(number);
    const char* name = nullptr;
    const char* meaning = nullptr;
    const bool is_known =
        error_name.raw(result, &name) == 0 && error_string.raw(result, &meaning) == 0;
    const std::string message = is_known ? absl::StrCat(call, ": ", name, " (", meaning, ")")
                                         : absl::StrCat(call, ": error ", number);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return absl::ResourceExhaustedError(message);
    if (result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ||
        result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
      return absl::UnimplementedError(message);
    const bool is_fault =
        result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
        result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_ECC_UNCORRECTABLE ||
        (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
    return is_fault ? absl::AbortedError(message) : absl::InternalError(message);
  }

  driver::Library library;
  SAREK_ENTRY(error_name, cuGetErrorName);
  SAREK_ENTRY(error_string, cuGetErrorString);
  SAREK_ENTRY(init, cuInit);
  SAREK_ENTRY(driver_version, cuDriverGetVersion);
  SAREK_ENTRY(device_count, cuDeviceGetCount);
  SAREK_ENTRY(device_get, cuDeviceGet);
  SAREK_ENTRY(device_name, cuDeviceGetName);
  SAREK_ENTRY(device_attribute, cuDeviceGetAttribute);
  SAREK_ENTRY(device_memory, cuDeviceTotalMem);
  SAREK_ENTRY(retain_primary, cuDevicePrimaryCtxRetain);
  SAREK_ENTRY(release_primary, cuDevicePrimaryCtxRelease);
  SAREK_ENTRY(push_context, cuCtxPushCurrent);
  SAREK_ENTRY(pop_context, cuCtxPopCurrent);
  SAREK_ENTRY(context_device, cuCtxGetDevice);
  SAREK_ENTRY(synchronize_all, cuCtxSynchronize);
  SAREK_ENTRY(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
  SAREK_ENTRY(module_load, cuModuleLoadData);
  SAREK_ENTRY(module_unload, cuModuleUnload);
  SAREK_ENTRY(module_get_global, cuModuleGetGlobal);
  SAREK_ENTRY(copy_async, cuMemcpyDtoDAsync);
  SAREK_ENTRY(module_get_function, cuModuleGetFunction);
  SAREK_ENTRY(function_attribute, cuFuncGetAttribute);
  SAREK_ENTRY(set_function_attribute, cuFuncSetAttribute);
  SAREK_ENTRY(launch_kernel, cuLaunchKernel);
  SAREK_ENTRY(launch_cooperatively, cuLaunchCooperativeKernel);
  SAREK_ENTRY(allocate, cuMemAlloc);
  SAREK_ENTRY(free, cuMemFree);
  SAREK_ENTRY(host_allocate, cuMemHostAlloc);
  SAREK_ENTRY(host_free, cuMemFreeHost);
  SAREK_ENTRY(host_register, cuMemHostRegister);
  SAREK_ENTRY(host_unregister, cuMemHostUnregister);
  SAREK_ENTRY(host_device_pointer, cuMemHostGetDevicePointer);
  SAREK_ENTRY(get_address_range, cuMemGetAddressRange);
  SAREK_ENTRY(memset_async, cuMemsetD8Async);
  SAREK_ENTRY(copy_to_device_async, cuMemcpyHtoDAsync);
  SAREK_ENTRY(copy_to_host_async, cuMemcpyDtoHAsync);
  SAREK_ENTRY(stream_create, cuStreamCreate);
  SAREK_ENTRY(stream_destroy, cuStreamDestroy);
  SAREK_ENTRY(stream_context, cuStreamGetCtx);
  SAREK_ENTRY(stream_is_capturing, cuStreamIsCapturing);
  SAREK_ENTRY(stream_wait_event, cuStreamWaitEvent);
  SAREK_ENTRY(event_create, cuEventCreate);
  SAREK_ENTRY(event_destroy, cuEventDestroy);
  SAREK_ENTRY(event_record, cuEventRecord);
  SAREK_ENTRY(event_query, cuEventQuery);
  SAREK_ENTRY(event_synchronize, cuEventSynchronize);
  SAREK_ENTRY(graph_create, cuGraphCreate);
  SAREK_ENTRY(graph_destroy, cuGraphDestroy);
  SAREK_ENTRY(graph_instantiate, cuGraphInstantiateWithFlags);
  SAREK_ENTRY(graph_launch, cuGraphLaunch);
  SAREK_ENTRY(executable_destroy, cuGraphExecDestroy);
  // New headers rename these to symbols that older drivers lack. A node's struct has only grown.
  driver::Entry<decltype(cuGraphAddKernelNode)> graph_add_kernel{library, "cuGraphAddKernelNode"};
  driver::Entry<decltype(cuGraphExecKernelNodeSetParams)> executable_set_kernel{
      library, "cuGraphExecKernelNodeSetParams"};
  driver::Entry<decltype(cuEventElapsedTime)> event_elapsed_time{library, "cuEventElapsedTime"};
};

struct CudaContext {
  using Api = CudaApi;

  // While another stream is captured in global mode, an allocation or a wait would invalidate that
  // capture, unless this thread's mode is relaxed.
  class Scope {
   public:
    explicit Scope(const CudaContext& context)
        : status(context.api.push_context(context.handle)), api_(context.api) {
      relaxed_ = status.ok() && api_.exchange_capture_mode(&mode_).ok();
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      CUcontext popped = nullptr;
      if (relaxed_) api_.exchange_capture_mode.raw(&mode_);
      if (status.ok()) api_.pop_context.raw(&popped);
    }

    const absl::Status status;

   private:
    const Api& api_;
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool relaxed_;
  };

  explicit CudaContext(const Api& loaded) : api(loaded) {}
  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;
  ~CudaContext() {
    if (is_retained) api.release_primary.raw(device);
  }

  static absl::Status check(const ir::Geometry& /*geometry*/) { return absl::OkStatus(); }

  // Shared memory beyond 48 KiB must be asked for.
  absl::Status prepare(CUfunction function) const {
    int fixed = 0;
    SAREK_TRY(api.function_attribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
    return api.set_function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                      shared_bytes - fixed);
  }

  absl::Status check_owns(CUstream stream) const {
    CUcontext owner = nullptr;
    SAREK_TRY(api.stream_context(stream, &owner));
    return owner == handle ? absl::OkStatus()
                           : absl::InvalidArgumentError("the stream belongs to another context");
  }

  NativeContext native() const { return {handle, nullptr, device}; }

  const Api& api;
  CUdevice device = 0;
  CUcontext handle = nullptr;
  bool is_retained = false;
  size_t total_bytes = 0;
  int shared_bytes = 0;
  bool has_graphs = true;
  static constexpr bool kUpdatesLeak = false;
};

absl::StatusOr<std::unique_ptr<CudaContext>> start_driver() {
  const auto api = driver::load_once<CudaApi>(
      [] { return std::vector<std::string>{"libcuda.so.1"}; }, "NVIDIA's driver");
  SAREK_TRY(api.status());
  if (const absl::Status status = (*api)->init(0U); !status.ok())
    return driver::unavailable(status);
  return std::make_unique<CudaContext>(**api);
}

absl::StatusOr<std::unique_ptr<Target>> describe(CudaContext& context) {
  const CudaApi& api = context.api;
  std::array<char, 256> name{};
  int version = 0;
  absl::Status status =
      api.device_name(name.data(), static_cast<int>(name.size()) - 1, context.device);
  status.Update(api.driver_version(&version));
  status.Update(api.device_memory(&context.total_bytes, context.device));
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    status.Update(api.device_attribute(&value, which, context.device));
    return static_cast<uint32_t>(value);
  };
  const int capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  context.shared_bytes = std::max(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
                                  attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  const Limits limits = {.group_threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                         .threads = {attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                                     attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                                     attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
                         .groups = {attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                                    attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                                    attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
                         .shared_bytes = static_cast<uint64_t>(context.shared_bytes),
                         .private_bytes = 512 << 10,
                         .parameter_bytes = 4096 - 8};  // The opaque zero takes the rest.
  const Multiprocessor multiprocessor = {
      attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)};
  const uint32_t multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  SAREK_TRY(status);
  const std::string description =
      absl::StrCat(name.data(), ", sm_", capability, ", driver for CUDA ", version / 1000, ".",
                   version % 1000 / 10);
  return make_target({.backend = "cuda",
                      .description = description,
                      .limits = limits,
                      .fingerprint = absl::StrCat(description, " ", api.library.path()),
                      .is_gpu = true,
                      .orders_groups = true,
                      .has_driver = true,
                      .contracts_in_driver_mode = true,
                      .native_dialect = ir::Dialect::kCuda,
                      .multiprocessor = multiprocessor,
                      .multiprocessors = multiprocessors,
                      .memory_bytes = context.total_bytes},
                     capability, version);
}

Opened make_device(std::unique_ptr<CudaContext> context) {
  absl::StatusOr<std::unique_ptr<Target>> target = describe(*context);
  SAREK_TRY(target.status());
  if (context->handle == nullptr) {
    SAREK_TRY(context->api.retain_primary(&context->handle, context->device));
    context->is_retained = true;
  }
  return std::make_unique<driver::ModuleDevice<CudaContext>>(std::move(context),
                                                             *std::move(target));
}

}  // namespace

Opened open_device(int index) {
  absl::StatusOr<std::unique_ptr<CudaContext>> context = start_driver();
  SAREK_TRY(context.status());
  int count = 0;
  SAREK_TRY((*context)->api.device_count(&count));
  SAREK_TRY(check_index(index, count));
  SAREK_TRY((*context)->api.device_get(&(*context)->device, index));
  return make_device(*std::move(context));
}

Opened adopt_device(const NativeContext& native) {
  if (native.context == nullptr) return absl::InvalidArgumentError("the context is null");
  absl::StatusOr<std::unique_ptr<CudaContext>> context = start_driver();
  SAREK_TRY(context.status());
  (*context)->handle = static_cast<CUcontext>(native.context);
  {
    const CudaContext::Scope scope(**context);
    if (!scope.status.ok()) return absl::InvalidArgumentError(scope.status.message());
    SAREK_TRY((*context)->api.context_device(&(*context)->device));
  }
  return make_device(*std::move(context));
}

}  // namespace sarek::backends::cuda
