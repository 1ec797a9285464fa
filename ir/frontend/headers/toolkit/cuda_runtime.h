// The runtime API, with the overloads that C++ has.
#pragma once
#include <cuda_runtime_api.h>
#include <library_types.h>

#define __CUDA_RUNTIME_H__

#ifdef __cplusplus
extern "C++" {

template <typename _T>
inline cudaError_t cudaMalloc(_T** __p, size_t __bytes) {
  return ::cudaMalloc((void**)__p, __bytes);
}
template <typename _T>
inline cudaError_t cudaMallocPitch(_T** __p, size_t* __pitch, size_t __width, size_t __height) {
  return ::cudaMallocPitch((void**)__p, __pitch, __width, __height);
}
template <typename _T>
inline cudaError_t cudaMallocAsync(_T** __p, size_t __bytes, cudaStream_t __stream) {
  return ::cudaMallocAsync((void**)__p, __bytes, __stream);
}
template <typename _T>
inline cudaError_t cudaMallocManaged(_T** __p, size_t __bytes,
                                     unsigned __flags = cudaMemAttachGlobal) {
  return ::cudaMallocManaged((void**)__p, __bytes, __flags);
}
template <typename _T>
inline cudaError_t cudaMallocHost(_T** __p, size_t __bytes, unsigned __flags = 0) {
  return ::cudaHostAlloc((void**)__p, __bytes, __flags);
}
template <typename _T>
inline cudaError_t cudaHostAlloc(_T** __p, size_t __bytes, unsigned __flags) {
  return ::cudaHostAlloc((void**)__p, __bytes, __flags);
}
template <typename _T>
inline cudaError_t cudaHostGetDevicePointer(_T** __p, void* __host, unsigned __flags) {
  return ::cudaHostGetDevicePointer((void**)__p, __host, __flags);
}
template <typename _T>
inline cudaError_t cudaMemcpyToSymbol(const _T& __symbol, const void* __from, size_t __bytes,
                                      size_t __offset = 0,
                                      cudaMemcpyKind __kind = cudaMemcpyHostToDevice) {
  return ::cudaMemcpyToSymbol((const void*)&__symbol, __from, __bytes, __offset, __kind);
}
template <typename _T>
inline cudaError_t cudaMemcpyToSymbolAsync(const _T& __symbol, const void* __from, size_t __bytes,
                                           size_t __offset = 0,
                                           cudaMemcpyKind __kind = cudaMemcpyHostToDevice,
                                           cudaStream_t __stream = 0) {
  return ::cudaMemcpyToSymbolAsync((const void*)&__symbol, __from, __bytes, __offset, __kind,
                                   __stream);
}
template <typename _T>
inline cudaError_t cudaMemcpyFromSymbol(void* __to, const _T& __symbol, size_t __bytes,
                                        size_t __offset = 0,
                                        cudaMemcpyKind __kind = cudaMemcpyDeviceToHost) {
  return ::cudaMemcpyFromSymbol(__to, (const void*)&__symbol, __bytes, __offset, __kind);
}
template <typename _T>
inline cudaError_t cudaMemcpyFromSymbolAsync(void* __to, const _T& __symbol, size_t __bytes,
                                             size_t __offset = 0,
                                             cudaMemcpyKind __kind = cudaMemcpyDeviceToHost,
                                             cudaStream_t __stream = 0) {
  return ::cudaMemcpyFromSymbolAsync(__to, (const void*)&__symbol, __bytes, __offset, __kind,
                                     __stream);
}
template <typename _T>
inline cudaError_t cudaGetSymbolAddress(void** __p, const _T& __symbol) {
  return ::cudaGetSymbolAddress(__p, (const void*)&__symbol);
}
template <typename _T>
inline cudaError_t cudaGetSymbolSize(size_t* __bytes, const _T& __symbol) {
  return ::cudaGetSymbolSize(__bytes, (const void*)&__symbol);
}
template <typename _T>
inline cudaError_t cudaLaunchKernel(_T* __kernel, dim3 __grid, dim3 __block, void** __arguments,
                                    size_t __shared = 0, cudaStream_t __stream = 0) {
  return ::cudaLaunchKernel((const void*)__kernel, __grid, __block, __arguments, __shared,
                            __stream);
}
template <typename _T>
inline cudaError_t cudaLaunchCooperativeKernel(_T* __kernel, dim3 __grid, dim3 __block,
                                               void** __arguments, size_t __shared = 0,
                                               cudaStream_t __stream = 0) {
  return ::cudaLaunchCooperativeKernel((const void*)__kernel, __grid, __block, __arguments,
                                       __shared, __stream);
}
#if __cplusplus >= 201103L
template <typename... _Parameters, typename... _Arguments>
inline cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* __how,
                                      void (*__kernel)(_Parameters...),
                                      _Arguments&&... __arguments) {
  return [&](_Parameters... __converted) {
    void* __places[] = {(void*)&__converted..., nullptr};
    return cudaLaunchKernelExC(__how, (const void*)__kernel, __places);
  }(static_cast<_Arguments&&>(__arguments)...);
}
#endif
template <typename _T>
inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* __attributes, _T* __kernel) {
  return ::cudaFuncGetAttributes(__attributes, (const void*)__kernel);
}
template <typename _T>
inline cudaError_t cudaFuncSetAttribute(_T* __kernel, cudaFuncAttribute __which, int __value) {
  return ::cudaFuncSetAttribute((const void*)__kernel, __which, __value);
}
template <typename _T>
inline cudaError_t cudaFuncSetCacheConfig(_T* __kernel, cudaFuncCache __config) {
  return ::cudaFuncSetCacheConfig((const void*)__kernel, __config);
}
template <typename _T>
inline cudaError_t cudaFuncSetSharedMemConfig(_T* __kernel, cudaSharedMemConfig __config) {
  return ::cudaFuncSetSharedMemConfig((const void*)__kernel, __config);
}
template <typename _T>
inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* __blocks, _T* __kernel,
                                                                 int __threads, size_t __shared) {
  return ::cudaOccupancyMaxActiveBlocksPerMultiprocessor(__blocks, (const void*)__kernel, __threads,
                                                         __shared);
}

inline cudaError_t cudaBindTexture(size_t* __offset, const textureReference& __texture,
                                   const void* __start, const cudaChannelFormatDesc& __format,
                                   size_t __bytes = UINT_MAX) {
  return cudaBindTexture(__offset, &__texture, __start, &__format, __bytes);
}
inline cudaError_t cudaBindTexture(size_t* __offset, const textureReference& __texture,
                                   const void* __start, size_t __bytes = UINT_MAX) {
  return cudaBindTexture(__offset, &__texture, __start, &__texture.channelDesc, __bytes);
}
inline cudaError_t cudaBindTexture2D(size_t* __offset, const textureReference& __texture,
                                     const void* __start, const cudaChannelFormatDesc& __format,
                                     size_t __width, size_t __height, size_t __pitch) {
  return cudaBindTexture2D(__offset, &__texture, __start, &__format, __width, __height, __pitch);
}
inline cudaError_t cudaBindTexture2D(size_t* __offset, const textureReference& __texture,
                                     const void* __start, size_t __width, size_t __height,
                                     size_t __pitch) {
  return cudaBindTexture2D(__offset, &__texture, __start, &__texture.channelDesc, __width, __height,
                           __pitch);
}
// An array has its own format.
inline cudaError_t cudaBindTextureToArray(
    const textureReference& __texture, cudaArray_const_t __array,
    const cudaChannelFormatDesc& __format = cudaChannelFormatDesc()) {
  return cudaBindTextureToArray(&__texture, __array, &__format);
}
inline cudaError_t cudaBindSurfaceToArray(
    const surfaceReference& __surface, cudaArray_const_t __array,
    const cudaChannelFormatDesc& __format = cudaChannelFormatDesc()) {
  return cudaBindSurfaceToArray(&__surface, __array, &__format);
}
inline cudaError_t cudaUnbindTexture(const textureReference& __texture) {
  return cudaUnbindTexture(&__texture);
}

inline cudaError_t cudaEventCreate(cudaEvent_t* __event, unsigned __flags) {
  return cudaEventCreateWithFlags(__event, __flags);
}
inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* __ready, cudaGraph_t __graph,
                                        cudaGraphNode_t*, char* __log, size_t __size) {
  if (__log && __size != 0) *__log = 0;
  return cudaGraphInstantiate(__ready, __graph, 0);
}
inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t __ready, cudaGraph_t __graph,
                                       cudaGraphNode_t* __node,
                                       cudaGraphExecUpdateResult* __result) {
  cudaGraphExecUpdateResultInfo __info = {cudaGraphExecUpdateError, 0, 0};
  const cudaError_t __code = cudaGraphExecUpdate(__ready, __graph, &__info);
  if (__node) *__node = __info.errorNode;
  if (__result) *__result = __info.result;
  return __code;
}

// The largest block among those that keep the most threads on a multiprocessor.
template <typename _Shared, typename _T>
inline cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(int* __grid, int* __block,
                                                                  _T* __kernel,
                                                                  _Shared __shared_for,
                                                                  int __limit = 0) {
  cudaFuncAttributes __own;
  int __device = 0, __units = 0, __most = 0;
  cudaError_t __code =
      __grid && __block ? cudaFuncGetAttributes(&__own, __kernel) : cudaErrorInvalidValue;
  if (!__code) __code = cudaGetDevice(&__device);
  if (!__code) __code = cudaDeviceGetAttribute(&__units, cudaDevAttrMultiProcessorCount, __device);
  if (__code) return __code;
  if (__limit <= 0 || __limit > __own.maxThreadsPerBlock) __limit = __own.maxThreadsPerBlock;
  *__grid = *__block = 0;
  for (int __size = __limit; __size > 0 && !__code; __size = (__size - 1) / 32 * 32) {
    int __blocks = 0;
    __code = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&__blocks, __kernel, __size,
                                                           __shared_for(__size));
    if (__blocks * __size > __most)
      __most = __blocks * __size, *__block = __size, *__grid = __blocks * __units;
  }
  return __code;
}
struct __sarek_fixed_bytes {
  size_t operator()(int) const { return __bytes; }
  size_t __bytes;
};
template <typename _T>
inline cudaError_t cudaOccupancyMaxPotentialBlockSize(int* __grid, int* __block, _T* __kernel,
                                                      size_t __shared = 0, int __limit = 0) {
  const __sarek_fixed_bytes __fixed = {__shared};
  return cudaOccupancyMaxPotentialBlockSizeVariableSMem(__grid, __block, __kernel, __fixed,
                                                        __limit);
}
}
#endif
