// The functions of <string.h> that work on bytes. The front end gives them their meaning.
#pragma once

__device__ void* memcpy(void*, const void*, size_t);
__device__ void* memset(void*, int, size_t);
// nvcc lacks these two, so a source may have its own, and a call prefers those to templates.
template <typename = void>
__device__ void* memmove(void*, const void*, size_t);
template <typename = void>
__device__ int memcmp(const void*, const void*, size_t);
namespace std {
using ::memcmp, ::memmove;
}
