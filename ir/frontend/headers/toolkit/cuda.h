// Sarek has none of the driver API's calls, but many programs include this and use none.
#pragma once
#include <stdint.h>
#include <stdlib.h>

#define CUDA_VERSION 12000

// Kernels and their structs name these.
typedef unsigned long long CUdeviceptr, CUtexObject, CUsurfObject;
typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
typedef int CUdevice;
typedef struct CUctx_st* CUcontext;
typedef struct CUmod_st* CUmodule;
typedef struct CUfunc_st* CUfunction;
typedef struct CUstream_st* CUstream;
typedef struct CUevent_st* CUevent;
typedef enum cudaError_enum { CUDA_SUCCESS } CUresult;
typedef struct __attribute__((__aligned__(64))) CUtensorMap_st {
  cuuint64_t opaque[16];
} CUtensorMap;
