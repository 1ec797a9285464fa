// What sarek-nvcc puts before each CUDA translation unit, in both passes.
#pragma once
#pragma clang system_header

// A program's own macros, such as N or T, would break Sarek's headers, and are hidden from them.
// clang-format off
#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include <sarek_hide_macros.h>
#include <cuda_runtime.h>
// The device's overloads must precede the library's constexpr ones, which would else serve both.
#include <sarek_device.h>
extern "C" __device__ void __assert_fail(const char*, const char*, unsigned, const char*) noexcept;
#include <sarek_show_macros.h>

// With nvcc, programs get these without asking.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <new>
#include <type_traits>
#include <utility>

#include <sarek_hide_macros.h>
#include <sarek_host.h>
#ifdef __CUDA_ARCH__
#include <sarek_library.h>
#endif
#include <sarek_show_macros.h>
// clang-format on

#define __managed__                                                             \
  __attribute__((device, unavailable("Sarek has no __managed__ variables; use " \
                                     "cudaMallocManaged")))
