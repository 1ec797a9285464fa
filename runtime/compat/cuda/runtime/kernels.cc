#include "runtime/compat/cuda/runtime/kernels.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "runtime/compat/cuda/runtime/allocations.h"
#include "runtime/compat/cuda/runtime/textures.h"

namespace sarek::cuda {
namespace {

using Facts = tooling::UnitCode::Kernel;

uint32_t max_threads_of(const Facts& facts, const DeviceLimits& limits) {
  return facts.max_threads != 0 ? std::min(facts.max_threads, limits.group_threads)
                                : limits.group_threads;
}

Geometry geometry_of(const Context& context, const Facts& facts, dim3 grid, dim3 block,
                     size_t shared_bytes) {
  const DeviceLimits& limits = context.launch_limits;
  const auto fits = [](dim3 size, const std::array<uint32_t, 3>& most) {
    return size.x - 1 < most[0] && size.y - 1 < most[1] && size.z - 1 < most[2];
  };
  if (!fits(grid, limits.groups) || !fits(block, limits.threads) ||
      uint64_t{block.x} * block.y * block.z > max_threads_of(facts, limits)) {
    fail(cudaErrorInvalidConfiguration, "'", facts.name, "' cannot have ", grid.x, " x ", grid.y,
         " x ", grid.z, " blocks of ", block.x, " x ", block.y, " x ", block.z,
         " threads; a block has 1 to ", max_threads_of(facts, limits));
  }
  // CUDA lets a kernel name dynamic shared memory that it is not given.
  constexpr size_t kLeastDynamicBytes = 16;
  return {{grid.x, grid.y, grid.z},
          {block.x, block.y, block.z},
          facts.has_dynamic_shared ? std::max(shared_bytes, kLeastDynamicBytes) : shared_bytes};
}

const void* argument_at(void** arguments, size_t index) {
  return &given(static_cast<const char*>((&given(arguments))[index]));
}

void try_to_launch(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                   cudaStream_t handle) {
  Stream& stream = Context::find_stream(handle);
  refresh_texture_references(stream.context);
  if (stream.is_captured()) {
    const auto bytes = static_cast<unsigned>(std::min<size_t>(shared_bytes, UINT_MAX));
    return stream.add(make_launch(
        stream.context, {const_cast<void*>(stub), grid, block, bytes, arguments, nullptr}));
  }
  const LoadedKernel& loaded = find_kernel(stream.context, stub);
  const Geometry geometry = geometry_of(stream.context, loaded.facts, grid, block, shared_bytes);
  absl::InlinedVector<Argument, 16> raw;
  for (const KernelParameter& parameter : loaded.kernel.parameters())
    raw.emplace_back(Raw(argument_at(arguments, raw.size()), parameter.size));
  stream.with_queue(
      [&](Queue& queue) { queue.launch(loaded.kernel, geometry, std::span<const Argument>(raw)); });
}

void launch(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
            cudaStream_t handle) {
  try {
    try_to_launch(stub, grid, block, arguments, shared_bytes, handle);
  } catch (const Error& error) {
    note_lost_launch(error);
    throw;
  } catch (const Failure& failure) {
    if (failure.code == cudaErrorNoKernelImageForDevice ||
        failure.code == cudaErrorInvalidDeviceFunction || failure.code == cudaErrorNotSupported)
      note_lost_launch(failure);
    throw;
  }
}

// What <<< >>> gave. A launch's arguments may launch, too. One that throws leaves its entry behind,
// so they form a ring.
struct Configuration {
  uint3 grid;
  uint3 block;
  size_t shared_bytes;
  cudaStream_t stream;
};
thread_local std::array<Configuration, 16> configurations;
thread_local size_t configuration_count = 0;

}  // namespace

Operation make_launch(Context& context, const cudaKernelNodeParams& launch) {
  if (launch.extra != nullptr)
    fail(cudaErrorNotSupported,
         "a kernel node takes its arguments from kernelParams, and not from extra");
  const LoadedKernel& loaded = find_kernel(context, launch.func);
  const Geometry geometry =
      geometry_of(context, loaded.facts, launch.gridDim, launch.blockDim, launch.sharedMemBytes);
  const std::vector<KernelParameter>& parameters = loaded.kernel.parameters();
  std::vector<std::byte> packed(
      parameters.empty() ? 0 : parameters.back().offset + parameters.back().size);
  for (size_t i = 0; i < parameters.size(); ++i)
    std::memcpy(&packed[parameters[i].offset], argument_at(launch.kernelParams, i),
                parameters[i].size);
  return {[kernel = loaded.kernel, geometry, packed](Queue& queue) {
    queue.launch_packed(kernel, geometry, packed);
  }};
}

extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations[configuration_count++ % configurations.size()] = {
      grid, block, shared_bytes, PerThreadDefault::settle(stream)};
  return 0;
}

// A stub that is called as a function gets no threads, and so its launch fails.
// NOLINTNEXTLINE(readability-identifier-naming)
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  const Configuration own = configuration_count != 0
                                ? configurations[--configuration_count % configurations.size()]
                                : Configuration{};
  std::tie(*grid, *block, *shared_bytes, *stream) =
      std::tie(own.grid, own.block, own.shared_bytes, own.stream);
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return serve([&] { launch(stub, grid, block, arguments, shared_bytes, stream); });
}

// The other attributes only allow something.
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* stub, void** arguments) {
  return serve([&] {
    for (unsigned i = 0; i < given(how).numAttrs; ++i) {
      const auto& [id, value] = (&given(how->attrs))[i];
      if (id == cudaLaunchAttributeClusterDimension &&
          std::max({value.clusterDim.x, value.clusterDim.y, value.clusterDim.z}) > 1)
        fail(cudaErrorNotSupported, "a cluster has one block");
    }
    launch(stub, how->gridDim, how->blockDim, arguments, how->dynamicSmemBytes, how->stream);
  });
}

// Any launch of a kernel with a grid-wide sync gets what that needs.
cudaError_t cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return serve([&] { launch(stub, grid, block, arguments, shared_bytes, stream); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  return serve([&] {
    Context& context = Context::current();
    const Facts& facts = find_kernel(context, stub).facts;
    const DeviceLimits& limits = context.device.info().limits;
    given(attributes) = {};
    attributes->sharedSizeBytes = facts.shared_bytes;
    attributes->localSizeBytes = facts.private_bytes;
    attributes->maxThreadsPerBlock = static_cast<int>(max_threads_of(facts, limits));
    attributes->numRegs = 32;  // They are not known before the launch. This many limit nothing.
    attributes->ptxVersion = attributes->binaryVersion = context.capability;
    attributes->maxDynamicSharedSizeBytes =
        static_cast<int>(limits.shared_bytes - facts.shared_bytes);
    attributes->preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  });
}

// Each launch may have all of the device's shared memory without asking.
cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  return serve([&] {
    Context& context = Context::current();
    const uint64_t room =
        context.device.info().limits.shared_bytes - find_kernel(context, stub).facts.shared_bytes;
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) return;
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
      fail(cudaErrorInvalidValue, "Sarek does not know the attribute ",
           static_cast<int>(attribute));
    if (value < 0 || static_cast<uint64_t>(value) > room)
      fail(cudaErrorInvalidValue, "the kernel can have ", room,
           " bytes of dynamic shared memory, and not ", value);
  });
}

// Both are hints.
cudaError_t cudaFuncSetCacheConfig(const void* stub, cudaFuncCache /*config*/) {
  return serve([&] { find_kernel(Context::current(), stub); });
}
cudaError_t cudaFuncSetSharedMemConfig(const void* stub, cudaSharedMemConfig /*config*/) {
  return cudaFuncSetCacheConfig(stub, {});
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* count, const void* stub, int threads,
                                                          size_t dynamic_bytes) {
  return serve([&] {
    Context& context = Context::current();
    const DeviceInfo& info = context.device.info();
    const Facts& facts = find_kernel(context, stub).facts;
    if (threads <= 0) fail(cudaErrorInvalidValue, "a block has at least one thread");
    const bool fits = static_cast<uint32_t>(threads) <= max_threads_of(facts, info.limits) &&
                      dynamic_bytes <= info.limits.shared_bytes - facts.shared_bytes;
    // All groups of a grid that synchronises must fit, and nobody knows its registers. Native code
    // may.
    const uint64_t most =
        facts.refusal.empty() && !facts.synchronises_grid ? kMaxResidentGroups : 1;
    given(count) = !fits ? 0
                         : static_cast<int>(std::min<uint64_t>(
                               {most, info.multiprocessor_threads / ((threads + 31U) / 32 * 32),
                                info.multiprocessor_shared_bytes /
                                    std::max<uint64_t>(1, facts.shared_bytes + dynamic_bytes)}));
  });
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return serve([&] {
    given(address) =
        publish_variable(Context::current(), find_variable(Context::current(), symbol));
  });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return serve([&] { given(bytes) = find_variable(Context::current(), symbol).size(); });
}

}  // extern "C"
}  // namespace sarek::cuda
