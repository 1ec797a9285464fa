// Thrust's "cuda" system, in place of its own: the policies. Thrust's generic
// code builds every algorithm from the few in sarek_thrust_algorithms.h.
#pragma once

THRUST_NAMESPACE_BEGIN
namespace system {
namespace cuda {
namespace detail {

template <typename Derived>
struct execution_policy;
struct tag;
template <>
struct execution_policy<tag> : thrust::execution_policy<tag> {
  using tag_type = tag;
};
struct tag : execution_policy<tag> {};
template <typename Derived>
struct execution_policy : thrust::execution_policy<Derived> {
  using tag_type = tag;
  __host__ __device__ operator tag() const { return {}; }
};

template <typename Derived>
struct with_stream : execution_policy<Derived> {
  __host__ __device__ Derived on(cudaStream_t chosen) const {
    Derived other = thrust::detail::derived_cast(*this);
    other.stream = chosen;
    return other;
  }
  cudaStream_t stream = nullptr;
};
struct par_t : with_stream<par_t>, thrust::detail::allocator_aware_execution_policy<with_stream> {};

template <typename Derived>
__host__ __device__ cudaStream_t stream_of(const execution_policy<Derived>&) {
  return nullptr;
}
template <typename Derived>
__host__ __device__ cudaStream_t stream_of(const with_stream<Derived>& policy) {
  return policy.stream;
}

// The policy of a copy between the host and the device.
template <bool kUploads>
struct across : thrust::execution_policy<across<kUploads>> {
  __host__ __device__ explicit across(cudaStream_t given) : stream(given) {}
  cudaStream_t stream;
};
template <typename Host, typename Device>
__host__ __device__ across<true> select_system(const cpp::detail::execution_policy<Host>&,
                                               const execution_policy<Device>& device) {
  return across<true>(stream_of(thrust::detail::derived_cast(device)));
}
template <typename Device, typename Host>
__host__ __device__ across<false> select_system(const execution_policy<Device>& device,
                                                const cpp::detail::execution_policy<Host>&) {
  return across<false>(stream_of(thrust::detail::derived_cast(device)));
}

}  // namespace detail

using detail::execution_policy;
using detail::tag;
THRUST_INLINE_CONSTANT detail::par_t par{}, par_nosync{};

}  // namespace cuda
}  // namespace system

namespace cuda {
using system::cuda::execution_policy;
using system::cuda::par;
using system::cuda::par_nosync;
using system::cuda::tag;
}  // namespace cuda
THRUST_NAMESPACE_END
