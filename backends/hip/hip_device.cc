#include "backends/hip/hip_device.h"

#include <hip/hip_runtime_api.h>

#include "backends/driver/module_device.h"
#include "backends/hip/hip_target.h"

namespace sarek::backends::hip {
namespace {

constexpr int kNewestMajor = 7;
// HIP 5.2 refuses a module's function as a graph's node.
constexpr int kFirstWithGraphs = 60'000'000;

struct HipApi {
  using Address = hipDeviceptr_t;
  using Event = hipEvent_t;
  using Executable = hipGraphExec_t;
  using Function = hipFunction_t;
  using Graph = hipGraph_t;
  using Module = hipModule_t;
  using Node = hipGraphNode_t;
  using Stream = hipStream_t;

  static constexpr hipError_t kSuccess = hipSuccess;
  static constexpr hipError_t kCaptureImplicit = hipErrorStreamCaptureImplicit;
  static constexpr hipError_t kNotReady = hipErrorNotReady;
  static constexpr hipStreamCaptureStatus kNotCapturing = hipStreamCaptureStatusNone;
  static constexpr unsigned kEventWithoutTiming = hipEventDisableTiming;
  static constexpr unsigned kNonBlockingStream = hipStreamNonBlocking;

  static Stream per_thread_stream() { return hipStreamPerThread; }
  static std::array<void*, 5> packed_arguments(void* block, size_t* size) {
    return {HIP_LAUNCH_PARAM_BUFFER_POINTER, block, HIP_LAUNCH_PARAM_BUFFER_SIZE, size,
            HIP_LAUNCH_PARAM_END};
  }

  static hipKernelNodeParams kernel_node(Function function, const ir::Geometry& geometry,
                                         void** extra) {
    const auto& [groups, threads, shared_bytes, dimensions] = geometry;
    return {.blockDim = {threads[0], threads[1], threads[2]},
            .extra = extra,
            .func = function,
            .gridDim = {groups[0], groups[1], groups[2]},
            .kernelParams = nullptr,
            .sharedMemBytes = shared_bytes};
  }

  absl::Status explain(const std::string& call, int number) const {
    const auto result = static_cast<hipError_t>(number);
    const std::string message = absl::StrCat(call, ": ", error_name.raw(result));
    if (result == hipErrorOutOfMemory) return absl::ResourceExhaustedError(message);
    if (result == hipErrorLaunchOutOfResources) return absl::UnimplementedError(message);
    const bool is_fault = result == hipErrorIllegalAddress || result == hipErrorLaunchTimeOut ||
                          result == hipErrorAssert || result == hipErrorLaunchFailure;
    return is_fault ? absl::AbortedError(message) : absl::InternalError(message);
  }

  driver::Library library;
  SAREK_ENTRY(error_name, hipGetErrorName);
  SAREK_ENTRY(init, hipInit);
  SAREK_ENTRY(runtime_version, hipRuntimeGetVersion);
  SAREK_ENTRY(device_count, hipGetDeviceCount);
  // Each layout of the struct has a symbol of its own, which later versions keep.
  SAREK_ENTRY(device_properties, hipGetDeviceProperties);
  SAREK_ENTRY(get_device, hipGetDevice);
  SAREK_ENTRY(set_device, hipSetDevice);
  SAREK_ENTRY(synchronize_all, hipDeviceSynchronize);
  SAREK_ENTRY(exchange_capture_mode, hipThreadExchangeStreamCaptureMode);
  SAREK_ENTRY(module_load, hipModuleLoadData);
  SAREK_ENTRY(module_unload, hipModuleUnload);
  SAREK_ENTRY(module_get_function, hipModuleGetFunction);
  SAREK_ENTRY(launch_kernel, hipModuleLaunchKernel);
  SAREK_ENTRY(allocate, hipMalloc);
  SAREK_ENTRY(free, hipFree);
  SAREK_ENTRY(host_allocate, hipHostMalloc);
  SAREK_ENTRY(host_free, hipHostFree);
  SAREK_ENTRY(get_address_range, hipMemGetAddressRange);
  SAREK_ENTRY(memset_async, hipMemsetD8Async);
  SAREK_ENTRY(copy_to_device_async, hipMemcpyHtoDAsync);
  SAREK_ENTRY(copy_to_host_async, hipMemcpyDtoHAsync);
  SAREK_ENTRY(stream_create, hipStreamCreateWithFlags);
  SAREK_ENTRY(stream_destroy, hipStreamDestroy);
  SAREK_ENTRY(stream_is_capturing, hipStreamIsCapturing);
  SAREK_ENTRY(stream_wait_event, hipStreamWaitEvent);
  SAREK_ENTRY(event_create, hipEventCreateWithFlags);
  SAREK_ENTRY(event_destroy, hipEventDestroy);
  SAREK_ENTRY(event_record, hipEventRecord);
  SAREK_ENTRY(event_query, hipEventQuery);
  SAREK_ENTRY(event_synchronize, hipEventSynchronize);
  SAREK_ENTRY(event_elapsed_time, hipEventElapsedTime);
  SAREK_ENTRY(graph_create, hipGraphCreate);
  SAREK_ENTRY(graph_destroy, hipGraphDestroy);
  SAREK_ENTRY(graph_add_kernel, hipGraphAddKernelNode);
  SAREK_ENTRY(graph_instantiate, hipGraphInstantiateWithFlags);
  SAREK_ENTRY(graph_launch, hipGraphLaunch);
  SAREK_ENTRY(executable_set_kernel, hipGraphExecKernelNodeSetParams);
  SAREK_ENTRY(executable_destroy, hipGraphExecDestroy);
};

struct HipContext {
  using Api = HipApi;

  // The mode keeps Sarek's calls from invalidating a capture of another stream.
  class Scope {
   public:
    explicit Scope(const HipContext& context) : context_(context) {
      status = context.api.get_device(&before_);
      if (status.ok() && before_ != context.device) status = context.api.set_device(context.device);
      relaxed_ = status.ok() && context.api.exchange_capture_mode(&mode_).ok();
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (relaxed_) context_.api.exchange_capture_mode(&mode_).IgnoreError();
      if (status.ok() && before_ != context_.device) context_.api.set_device(before_).IgnoreError();
    }

    absl::Status status;

   private:
    const HipContext& context_;
    int before_ = 0;
    hipStreamCaptureMode mode_ = hipStreamCaptureModeRelaxed;
    bool relaxed_;
  };

  // The hardware counts threads, and not groups, in 32 bits.
  static absl::Status check(const ir::Geometry& geometry) {
    for (const int axis : {0, 1, 2}) {
      if (geometry.global_size(axis) > ir::kU32.max())
        return absl::UnimplementedError("'hip' allows fewer than 2^32 threads along an axis");
    }
    return absl::OkStatus();
  }

  static absl::Status prepare(hipFunction_t /*function*/) { return absl::OkStatus(); }
  // HIP 5 cannot tell a stream's device.
  static absl::Status check_owns(hipStream_t /*stream*/) { return absl::OkStatus(); }
  NativeContext native() const { return {nullptr, nullptr, device}; }

  const Api& api;
  int device;
  size_t total_bytes;
  bool has_graphs;
  static constexpr bool kUpdatesLeak = true;
};

std::vector<std::string> runtime_names() {
  std::vector<std::string> names;
  for (int major = std::max(kNewestMajor, HIP_VERSION_MAJOR); major >= HIP_VERSION_MAJOR; --major)
    std::ranges::move(library_names("libamdhip64", major), std::back_inserter(names));
  return names;
}

Limits limits_of(const hipDeviceProp_t& device) {
  const auto extents = [](const int* along) {
    return ir::Extents{static_cast<uint32_t>(along[0]), static_cast<uint32_t>(along[1]),
                       static_cast<uint32_t>(along[2])};
  };
  return {.group_threads = static_cast<uint32_t>(device.maxThreadsPerBlock),
          .threads = extents(device.maxThreadsDim),
          .groups = extents(device.maxGridSize),
          .shared_bytes = device.sharedMemPerBlock,
          .private_bytes = 64 << 10,
          .parameter_bytes = 4096 - 8};  // The opaque zero takes the rest.
}

}  // namespace

Opened open_device(int index) {
  const absl::StatusOr<const HipApi*> loaded =
      driver::load_once<HipApi>(runtime_names, "HIP's run-time library");
  SAREK_TRY(loaded.status());
  const HipApi& api = **loaded;
  int count = 0;
  absl::Status status = api.init(0U);
  if (status.ok()) status = api.device_count(&count);
  if (!status.ok()) return driver::unavailable(status);
  SAREK_TRY(check_index(index, count));

  int version = 0;
  hipDeviceProp_t device = {};
  SAREK_TRY(api.runtime_version(&version));
  SAREK_TRY(api.device_properties(&device, index));
  const std::string description =
      absl::StrCat(device.name, ", ", device.gcnArchName, ", wavefronts of ", device.warpSize,
                   ", HIP ", version / 10'000'000, ".", version / 100'000 % 100);
  absl::StatusOr<std::unique_ptr<Target>> target =
      make_target({.backend = "hip",
                   .description = description,
                   .limits = limits_of(device),
                   .fingerprint = absl::StrCat(description, " ", version),
                   .is_gpu = true,
                   .orders_groups = true,
                   .has_driver = true,
                   .native_dialect = ir::Dialect::kCuda,
                   // One group may take all of a compute unit's shared memory.
                   .multiprocessor = {static_cast<uint32_t>(device.maxThreadsPerMultiProcessor),
                                      device.sharedMemPerBlock},
                   .multiprocessors = static_cast<uint32_t>(device.multiProcessorCount),
                   .memory_bytes = device.totalGlobalMem},
                  device.gcnArchName, version);
  SAREK_TRY(target.status());
  return std::make_unique<driver::ModuleDevice<HipContext>>(
      std::make_unique<HipContext>(
          HipContext{api, index, device.totalGlobalMem, version >= kFirstWithGraphs}),
      *std::move(target));
}

Opened adopt_device(const NativeContext& context) { return open_device(context.ordinal); }

}  // namespace sarek::backends::hip
