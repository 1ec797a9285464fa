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
#include <sarek_sequences.h>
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

// Clang's own <new> has these for the device, but only its driver finds that.
#ifdef __SAREK_LOADED
__device__ inline void* operator new(size_t, void* __place) noexcept { return __place; }
__device__ inline void operator delete(void*, void*) noexcept {}
#endif

#include <sarek_hide_macros.h>
#include <sarek_host.h>
#ifdef __CUDA_ARCH__
#include <sarek_library.h>
#endif
#include <sarek_show_macros.h>
// clang-format on

// Clang registers a unit's kernels after its constructors have run, and those may launch. So this
// has it done first as well. The reference is null in a unit with nothing to register.
#ifndef __CUDA_ARCH__
__asm__(
    ".weakref .Lsarek_register, __cuda_module_ctor\n"
    ".pushsection .data.rel.ro, \"aw\"\n.balign 8\n"
    "__sarek_register: .quad .Lsarek_register\n.popsection");
extern "C" __attribute__((__visibility__("hidden"))) void (*const __sarek_register)();
__attribute__((__constructor__(102))) static void __sarek_register_early() {
  if (__sarek_register != nullptr) __sarek_register();
}
#endif

// Kernels use the host's own copy. The runtime looks only at those that start a page.
#ifdef __CUDA_ARCH__
#define __managed__ __attribute__((device, __annotate__("sarek managed")))
#else
#define __managed__ __attribute__((device, __aligned__(4096)))
#endif
