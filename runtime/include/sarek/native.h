// The driver's own objects, for programs that use it beside Sarek. They are untyped here, so that
// no SDK is needed. docs/interop.md is their manual.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sarek/buffer.h"

namespace sarek {

namespace detail {
struct ExternalViews;
}

// A driver's context. Each back end uses only the fields that name its types.
struct NativeContext {
  void* context = nullptr;  // A CUcontext or a cl_context.
  void* device = nullptr;   // A cl_device_id. When adopting, null stands for the context's first.
  int ordinal = 0;          // A CUdevice, or HIP's device number.
};

// A CUdeviceptr, a hipDeviceptr_t or a host pointer; or a cl_mem and an offset in it.
struct NativeMemory {
  NativeMemory(void* pointer_or_object, std::size_t offset = 0)
      : handle(pointer_or_object), offset_bytes(offset) {}
  NativeMemory(unsigned long long address)  // NOLINTNEXTLINE(performance-no-int-to-ptr)
      : handle(reinterpret_cast<void*>(static_cast<std::uintptr_t>(address))) {}

  // As a CUdeviceptr.
  unsigned long long address() const {
    return reinterpret_cast<std::uintptr_t>(handle) + offset_bytes;
  }

  void* handle;
  std::size_t offset_bytes = 0;  // Sarek hands out 0 with every pointer.
};

// All the buffers that an external step touches. The step may also read those in `writes`.
struct ExternalUses {
  std::vector<AnyBuffer> reads = {};
  std::vector<AnyBuffer> writes = {};
};

// What an external step's callback is given. The object and its handles are valid only until the
// callback returns, for work that the callback queues on stream().
class SAREK_API ExternalStep {
 public:
  // A CUstream, a hipStream_t or a cl_command_queue. Null on the CPU.
  void* stream() const { return stream_; }
  // The driver's handle for `buffer`, which must lie within a declared buffer, or this throws
  // kInvalidArgument. In a submission, pass the recorded buffer: the handle follows the run's
  // offset and the slot's binding.
  NativeMemory memory(const AnyBuffer& buffer) const;

 private:
  friend struct detail::Access;
  ExternalStep(void* stream, const detail::ExternalViews& views) : stream_(stream), views_(views) {}

  void* stream_;
  const detail::ExternalViews& views_;
};

}  // namespace sarek
