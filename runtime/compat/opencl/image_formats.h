// OpenCL's formats of texels, and those among them that Sarek has.
#pragma once

#include <vector>

#include "runtime/compat/opencl/errors.h"
#include "sarek/image.h"

namespace sarek::opencl {

std::vector<cl_image_format> supported_formats();

struct TexelFormat {
  // Throws OpenCL's codes for one that is null or malformed, and for one that Sarek lacks.
  explicit TexelFormat(const cl_image_format* given);

  size_t bytes() const { return channel_bytes * channels.size(); }
  // Of four floats or four 32-bit integers, as a kernel would write them.
  std::vector<std::byte> encode(const void* colour) const;

  ChannelOrder order;
  ChannelType type;
  size_t channel_bytes;
  std::vector<int> channels;  // Which of red, green, blue and alpha each is.
};

}  // namespace sarek::opencl
