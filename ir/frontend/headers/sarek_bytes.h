// The functions of <string.h> that work on bytes. The front end gives them their meaning.
#pragma once

__device__ void* memcpy(void*, const void*, size_t);
__device__ void* memset(void*, int, size_t);
