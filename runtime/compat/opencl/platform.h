// The platform and its one device: the one that SAREK_DEVICE names, or else the best. Loaders ask
// for both while they start, so the device is opened only when something needs it. Thread-safe.
#pragma once

#include "runtime/compat/boxes.h"
#include "runtime/compat/opencl/answer.h"

namespace sarek::opencl {

inline constexpr const char* kProfile = "FULL_PROFILE";
inline constexpr const char* kVersion = "OpenCL 3.0 Sarek " SAREK_VERSION;
inline constexpr cl_version kNumericVersion = CL_MAKE_VERSION(3, 0, 0);

// What the device promises, wherever it runs.
inline constexpr size_t kBaseAlignment = 128;  // Of a buffer, in bytes.
inline constexpr size_t kMaxImageSide = 16384;
inline constexpr size_t kMaxVolumeSide = 2048;  // And the layers of an array.
inline constexpr size_t kMaxBufferImageWidth = size_t{1} << 27;
inline constexpr size_t kSubGroupSize = 32;

cl_platform_id platform_handle();
cl_device_id device_handle();
void check_platform(cl_platform_id handle);  // Null stands for this one.
void check_device(cl_device_id handle);

// Throws CL_DEVICE_NOT_FOUND unless the device is of one of those types. With `hands_out`, the
// program gets the device, and so it keeps its type from now on.
void match_device(cl_device_type wanted, bool hands_out);
cl_device_type device_type();

// It is never destroyed.
struct OpenDevice {
  explicit OpenDevice(const Device& opened);

  const Device device;
  const uint64_t largest_buffer;
  const bool shares_host_memory;  // Its buffers lie in the host's address space.
  compat::BoxTransfers boxes;
  Queue uploads;  // For the first contents of buffers.
};
OpenDevice& open_device();

cl_name_version name_and_version(const std::string& name, cl_version version);

}  // namespace sarek::opencl
