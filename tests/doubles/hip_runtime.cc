// A double of libamdhip64. Device 0 has wavefronts of 64, and device 1 of 32.
#include <hip/hip_runtime_api.h>

#include <array>
#include <cstring>
#include <utility>

#include "tests/doubles/gpu_model.h"
#include "tests/doubles/hip_image.h"

using sarek::doubles::GpuModel;
using sarek::doubles::kDeviceCount;

static_assert(+sarek::doubles::kOutOfMemory == hipErrorOutOfMemory &&
              +sarek::doubles::kNotReady == hipErrorNotReady &&
              +sarek::doubles::kLaunchOutOfResources == hipErrorLaunchOutOfResources);

namespace {

constexpr std::array kArchitectures = {"gfx90a:sramecc+:xnack-", "gfx1030"};
constexpr unsigned kSharedBytes = 64 << 10;

thread_local int chosen_device = 0;

template <typename Handle>
void** out(Handle* handle) {
  return reinterpret_cast<void**>(handle);
}

#define SAREK_CALL(...)                          \
  GpuModel::current_device = chosen_device;      \
  return static_cast<hipError_t>(GpuModel::call( \
      __func__, [&]([[maybe_unused]] GpuModel& model) -> int { return __VA_ARGS__; }))

template <typename T, typename U>
int give(T* to, U value) {
  *to = value;
  return hipSuccess;
}

hipDeviceProp_t properties_of(int device) {
  hipDeviceProp_t properties = {};
  std::strcpy(properties.name, "test double");
  std::strcpy(properties.gcnArchName, kArchitectures.at(device));
  properties.warpSize = device == 0 ? 64 : 32;
  properties.totalGlobalMem = sarek::doubles::kDeviceBytes;
  properties.sharedMemPerBlock = kSharedBytes;
  properties.maxThreadsPerBlock = properties.maxThreadsDim[0] = properties.maxThreadsDim[1] = 1024;
  properties.maxThreadsPerMultiProcessor = 2048;
  properties.multiProcessorCount = 4;
  properties.maxThreadsDim[2] = 64;
  properties.maxGridSize[0] = 0x7fffffff;
  properties.maxGridSize[1] = properties.maxGridSize[2] = 65535;
  return properties;
}

sarek::doubles::Launch launch_of(const hipKernelNodeParams& node) {
  return {node.func,
          {node.gridDim.x, node.gridDim.y, node.gridDim.z},
          {node.blockDim.x, node.blockDim.y, node.blockDim.z},
          node.sharedMemBytes,
          nullptr,
          node.kernelParams,
          node.extra};
}

bool runs_here(const std::string& architecture) {
  return architecture == kArchitectures.at(chosen_device);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* hipGetErrorName(hipError_t result) {
  const std::map<hipError_t, const char*> names = {
      {hipErrorOutOfMemory, "hipErrorOutOfMemory"},
      {hipErrorNoDevice, "hipErrorNoDevice"},
      {hipErrorIllegalAddress, "hipErrorIllegalAddress"}};
  return names.contains(result) ? names.at(result) : "hipErrorUnknown";
}

hipError_t hipInit(unsigned flags) { SAREK_CALL(flags == 0 ? hipSuccess : hipErrorInvalidValue); }
hipError_t hipRuntimeGetVersion(int* version) {
  SAREK_CALL(give(version, SAREK_DOUBLE_MAJOR * 10'000'000));
}
hipError_t hipGetDeviceCount(int* count) { SAREK_CALL(give(count, kDeviceCount)); }
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  SAREK_CALL(give(properties, properties_of(device)));
}
hipError_t hipGetDevice(int* device) { SAREK_CALL(give(device, chosen_device)); }
hipError_t hipSetDevice(int device) {
  SAREK_CALL(device >= 0 && device < kDeviceCount ? give(&chosen_device, device)
                                                  : hipErrorInvalidDevice);
}
hipError_t hipDeviceSynchronize() { SAREK_CALL(model.synchronize_device()); }

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  const bool was_relaxed =
      std::exchange(GpuModel::is_capture_relaxed, *mode == hipStreamCaptureModeRelaxed);
  SAREK_CALL(give(mode, was_relaxed ? hipStreamCaptureModeRelaxed : hipStreamCaptureModeGlobal));
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  const sarek::doubles::ModuleCode code = sarek::doubles::load_hip_image(image);
  SAREK_CALL(runs_here(code.architecture) ? model.load_module(out(module), code)
                                          : hipErrorNoBinaryForGpu);
}
hipError_t hipModuleUnload(hipModule_t module) { SAREK_CALL(model.unload_module(module)); }
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  SAREK_CALL(model.get_function(out(function), module, name, kSharedBytes));
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned groups_x, unsigned groups_y,
                                 unsigned groups_z, unsigned x, unsigned y, unsigned z,
                                 unsigned shared_bytes, hipStream_t stream, void** parameters,
                                 void** extra) {
  SAREK_CALL(model.launch({function,
                           {groups_x, groups_y, groups_z},
                           {x, y, z},
                           shared_bytes,
                           stream,
                           parameters,
                           extra},
                          HIP_LAUNCH_PARAM_END));
}

hipError_t hipMalloc(void** address, size_t bytes) {
  SAREK_CALL(model.allocate(address, bytes, false));
}
hipError_t hipFree(void* address) { SAREK_CALL(model.free(address, false)); }
hipError_t hipHostMalloc(void** address, size_t bytes, unsigned flags) {
  SAREK_CALL(model.allocate(address, bytes, true, (flags & hipHostMallocMapped) != 0));
}
hipError_t hipHostFree(void* address) { SAREK_CALL(model.free(address, true)); }
hipError_t hipMemGetAddressRange(hipDeviceptr_t* base, size_t* size, hipDeviceptr_t address) {
  SAREK_CALL(model.find_range(address, base, size));
}
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t bytes,
                            hipStream_t stream) {
  SAREK_CALL(model.fill(to, value, bytes, stream));
}
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void* from, size_t bytes, hipStream_t stream) {
  SAREK_CALL(model.copy(to, from, bytes, stream, true));
}
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  SAREK_CALL(model.copy(to, from, bytes, stream, false));
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  SAREK_CALL(model.create_stream(out(stream), flags == hipStreamNonBlocking));
}
hipError_t hipStreamDestroy(hipStream_t stream) { SAREK_CALL(model.destroy_stream(stream)); }
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  SAREK_CALL(give(status, model.is_capturing(stream) ? hipStreamCaptureStatusActive
                                                     : hipStreamCaptureStatusNone));
}
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  SAREK_CALL(model.wait_for(stream, event));
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  SAREK_CALL(model.create_event(out(event), (flags & hipEventDisableTiming) == 0));
}
hipError_t hipEventDestroy(hipEvent_t event) { SAREK_CALL(model.destroy_event(event)); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  SAREK_CALL(model.record(event, stream));
}
hipError_t hipEventQuery(hipEvent_t event) { SAREK_CALL(model.query(event)); }
hipError_t hipEventSynchronize(hipEvent_t event) { SAREK_CALL(model.synchronize(event)); }
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  SAREK_CALL(model.elapsed(milliseconds, start, end));
}
hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) {
  SAREK_CALL(flags == 0 ? model.create_graph(out(graph)) : hipErrorInvalidValue);
}
hipError_t hipGraphDestroy(hipGraph_t graph) { SAREK_CALL(model.destroy_graph(graph, false)); }
hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* dependencies, size_t count,
                                 const hipKernelNodeParams* kernel) {
  SAREK_CALL(model.add_node(out(node), graph, {reinterpret_cast<void* const*>(dependencies), count},
                            launch_of(*kernel), HIP_LAUNCH_PARAM_END));
}
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long /*flags*/) {
  SAREK_CALL(model.instantiate(out(executable), graph));
}
hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipKernelNodeParams* kernel) {
  SAREK_CALL(model.set_node(executable, node, launch_of(*kernel), HIP_LAUNCH_PARAM_END));
}
hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  SAREK_CALL(model.launch_graph(executable, stream));
}
hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  SAREK_CALL(model.destroy_graph(executable, true));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
