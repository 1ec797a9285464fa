// No profiler of NVIDIA's can be attached, and without one these calls do nothing.
#pragma once
#include <driver_types.h>

static __inline__ cudaError_t cudaProfilerStart(void) { return cudaSuccess; }
static __inline__ cudaError_t cudaProfilerStop(void) { return cudaSuccess; }
