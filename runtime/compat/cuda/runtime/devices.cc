// The calls that choose, describe and reset devices.
#include <algorithm>
#include <climits>

#include "runtime/compat/cuda/runtime/allocations.h"
#include "runtime/compat/cuda/runtime/kernels.h"
#include "runtime/compat/cuda/runtime/textures.h"

namespace sarek::cuda {
namespace {

int clamped(uint64_t value) { return static_cast<int>(std::min<uint64_t>(value, INT_MAX)); }

cudaDeviceProp properties_of(Context& context) {
  const DeviceInfo& info = context.device.info();
  cudaDeviceProp all = {};
  absl::StrCat("Sarek ", info.name, ": ", info.description).copy(all.name, sizeof all.name - 1);
  all.major = context.capability / 10;
  all.minor = context.capability % 10;
  all.totalGlobalMem = info.memory_bytes;
  all.multiProcessorCount = std::max(1, clamped(info.multiprocessors));
  all.maxThreadsPerBlock = clamped(info.limits.group_threads);
  std::ranges::transform(context.launch_limits.threads, all.maxThreadsDim, clamped);
  std::ranges::transform(context.launch_limits.groups, all.maxGridSize, clamped);
  all.maxThreadsPerMultiProcessor = clamped(info.multiprocessor_threads);
  all.sharedMemPerBlock = std::min(info.limits.shared_bytes, kUsualSharedBytes);
  all.sharedMemPerBlockOptin = info.limits.shared_bytes;
  all.sharedMemPerMultiprocessor = info.multiprocessor_shared_bytes;
  all.maxBlocksPerMultiProcessor = kMaxResidentGroups;
  all.canMapHostMemory = all.managedMemory = has_host_visible_memory(context) ? 1 : 0;
  all.hostRegisterSupported = all.unifiedAddressing = all.memoryPoolsSupported = 1;
  all.concurrentKernels = all.deviceOverlap = all.asyncEngineCount = 1;
  all.cooperativeLaunch = 1;
  // These are NVIDIA's. Sarek limits only their product.
  all.maxTexture1D = all.maxTexture2D[0] = 1 << 17;
  all.maxTexture2D[1] = 1 << 16;
  std::ranges::fill(all.maxTexture3D, 1 << 14);
  all.maxTexture1DLayered[0] = all.maxTexture2DLayered[0] = all.maxTexture2DLayered[1] = 1 << 15;
  all.maxTexture1DLayered[1] = all.maxTexture2DLayered[2] = 2048;
  all.pciDeviceID = context.index;
  // As on NVIDIA's GPUs, since programs divide by these.
  all.warpSize = 32;
  all.totalConstMem = all.regsPerBlock = all.regsPerMultiprocessor = 64 << 10;
  all.memPitch = INT_MAX;
  all.textureAlignment = all.texturePitchAlignment = all.surfaceAlignment = kPitchAlignment;
  all.clockRate = all.memoryClockRate = 1'000'000;
  all.memoryBusWidth = 128;
  all.l2CacheSize = 1 << 20;
  all.singleToDoublePrecisionPerfRatio = 2;
  return all;
}

size_t default_of(cudaLimit limit) {
  switch (limit) {
    case cudaLimitStackSize: return 1024;
    case cudaLimitPrintfFifoSize: return 1 << 20;
    case cudaLimitMallocHeapSize: return 8 << 20;
    case cudaLimitMaxL2FetchGranularity: return 64;
    case cudaLimitPersistingL2CacheSize: return 0;
  }
  fail(cudaErrorUnsupportedLimit, "there is no limit ", static_cast<int>(limit));
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  return serve([&] {
    given(count) = 0;
    *count = Context::count();
  });
}

cudaError_t cudaGetDevice(int* ordinal) {
  return serve([&] { given(ordinal) = Context::current().index; });
}

cudaError_t cudaSetDevice(int ordinal) {
  return serve([&] { Context::choose(ordinal); });
}

// All are of one back end, and the first is its best.
cudaError_t cudaChooseDevice(int* ordinal, const cudaDeviceProp* /*wanted*/) {
  return serve([&] { given(ordinal) = Context::at(0).index; });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  return serve([&] { given(properties) = properties_of(Context::at(ordinal)); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  return serve([&] {
    const cudaDeviceProp all = properties_of(Context::at(ordinal));
    switch (attribute) {
#define SAREK_CASE(name, number, member) \
  case name: given(value) = clamped(all.member); return;
      SAREK_CUDA_ATTRIBUTES(SAREK_CASE)
#undef SAREK_CASE
    }
    fail(cudaErrorInvalidValue, "Sarek does not know the attribute ", static_cast<int>(attribute));
  });
}

cudaError_t cudaDeviceSynchronize() {
  return serve([] { Context::current().synchronise(); });
}
cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }

cudaError_t cudaDeviceReset() {
  return serve([] {
    Context& context = Context::current();
    context.reset();
    destroy_textures(context);
    free_all(context);
    unload_modules(context);
  });
}
cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return serve([&] {
    check_flags(flags, 2 * cudaDeviceLmemResizeToMax - 1);
    Context::current().flags = flags;
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return serve([&] { given(flags) = Context::current().flags | cudaDeviceMapHost; });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return serve([&] {
    Context& context = Context::current();
    default_of(limit);
    const std::lock_guard lock(table_mutex());
    context.limits[limit] = value;
  });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return serve([&] {
    Context& context = Context::current();
    const std::lock_guard lock(table_mutex());
    given(value) = context.limits.try_emplace(limit, default_of(limit)).first->second;
  });
}

// Both are hints.
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /*config*/) {
  return serve([] { Context::current().check_sticky_error(); });
}
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig /*config*/) {
  return cudaDeviceSetCacheConfig({});
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int ordinal, int peer) {
  return serve([&] {
    Context::at(ordinal);
    Context::at(peer);
    given(can) = 0;
  });
}

// Without access, a pair has none of the others either.
cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr /*which*/, int from, int to) {
  return cudaDeviceCanAccessPeer(value, from, to);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned /*flags*/) {
  return serve([&] {
    fail(cudaErrorPeerAccessUnsupported, "kernels cannot reach the memory of device ",
         Context::at(peer).index, "; copies can");
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return serve([&] {
    fail(cudaErrorPeerAccessNotEnabled, "there is none to device ", Context::at(peer).index);
  });
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return serve([&] { given(version) = CUDART_VERSION; });
}
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

}  // extern "C"
}  // namespace sarek::cuda
