// The pointers and allocators of Sarek's system for Thrust.
#pragma once

THRUST_NAMESPACE_BEGIN
namespace system {
namespace cuda {

template <typename T>
using reference = tagged_reference<T, tag>;
template <typename T>
using pointer = thrust::pointer<T, tag, reference<T>>;
template <typename T>
using universal_pointer = thrust::pointer<T, tag, std::add_lvalue_reference_t<T>>;

template <typename Pointer, cudaMemoryType kType>
class resource final : public mr::memory_resource<Pointer> {
 public:
  Pointer do_allocate(size_t bytes, size_t) override {
    void* memory = nullptr;
    const cudaError_t code = kType == cudaMemoryTypeDevice ? cudaMalloc(&memory, bytes)
                             : kType == cudaMemoryTypeHost ? cudaMallocHost(&memory, bytes)
                                                           : cudaMallocManaged(&memory, bytes);
    if (code != cudaSuccess)
      throw system::detail::bad_alloc(cudaGetErrorString(cudaGetLastError()));
    return Pointer(memory);
  }
  void do_deallocate(Pointer memory, size_t, size_t) override {
    kType == cudaMemoryTypeHost ? cudaFreeHost(memory.get()) : cudaFree(memory.get());
  }
};
using memory_resource = resource<pointer<void>, cudaMemoryTypeDevice>;
using universal_memory_resource = resource<universal_pointer<void>, cudaMemoryTypeManaged>;
using universal_host_pinned_memory_resource = resource<universal_pointer<void>, cudaMemoryTypeHost>;

template <typename T>
using allocator = mr::stateless_resource_allocator<T, memory_resource>;
template <typename T>
using universal_allocator = mr::stateless_resource_allocator<T, universal_memory_resource>;

}  // namespace cuda
}  // namespace system

namespace cuda {
using system::cuda::allocator;
using system::cuda::memory_resource;
using system::cuda::pointer;
using system::cuda::universal_allocator;
}  // namespace cuda
THRUST_NAMESPACE_END
