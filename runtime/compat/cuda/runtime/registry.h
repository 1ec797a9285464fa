// The kernels and variables that a program's objects register, by their stand-ins in the host's
// code. An image is loaded on a device when that first needs it. Thread-safe.
#pragma once

#include "runtime/compat/cuda/runtime/context.h"
#include "runtime/tooling.h"

namespace sarek::cuda {

struct LoadedKernel {
  Kernel kernel;
  tooling::UnitCode::Kernel facts;
};

// It lasts until its module is unloaded.
const LoadedKernel& find_kernel(Context& context, const void* stub);

Buffer<std::byte> find_variable(Context& context, const void* symbol);

// For a texture or surface reference.
void bind_texture(Context& context, const void* reference,
                  const std::optional<sarek::Image>& image);

// Their variables start anew. No other thread may be using the device.
void unload_modules(Context& context);

}  // namespace sarek::cuda
