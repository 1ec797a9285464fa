// An image is a buffer of texels with a description. Kernels sample it with ordinary statements,
// which read the description from their parameters, or else from the memory at the image's handle.
// Stored IR has these numbers in it, so they never change.
#pragma once

#include <array>
#include <cstdint>

namespace sarek::ir {

// In memory, the first is an address of 8 bytes, and each of the others a u32.
enum class ImageField : uint8_t {
  kTexels,
  kWidth,
  kHeight,
  kDepth,     // Or the number of layers.
  kRowPitch,  // In texels, like the next.
  kSlicePitch,
  kFormat,
  kSampler,  // OpenCL gives one with each read instead.
  kBorder,   // The first of four: the 32 bits that each channel reads as, outside the image.
};
inline constexpr std::array kImageFieldNames = {"texels",    "width",       "height",  "depth",
                                                "row_pitch", "slice_pitch", "format",  "sampler",
                                                "border0",   "border1",     "border2", "border3"};
using ImageFields = std::array<uint32_t, kImageFieldNames.size()>;  // The first is unused.

constexpr uint32_t offset_of(ImageField field) {
  return field == ImageField::kTexels ? 0 : 4 + 4 * static_cast<uint32_t>(field);
}

// The bits of kFormat.
namespace texel_format {
inline constexpr uint32_t kBytes = 7;  // Of a channel: 1, 2 or 4.
inline constexpr uint32_t kSigned = 1 << 3;
inline constexpr uint32_t kFloat = 1 << 4;
inline constexpr uint32_t kNormalised = 1 << 5;
inline constexpr int kChannelsShift = 8;  // 3 bits: how many are stored.
// A nibble each for red, green, blue and alpha: the channel that it is, or one of the next two.
inline constexpr int kSourcesShift = 16;
inline constexpr uint32_t kZero = 4;
inline constexpr uint32_t kOne = 5;
}  // namespace texel_format

// The bits of a sampler. The lowest eight are OpenCL C's.
namespace sampler_bits {
inline constexpr uint32_t kNormalised = 1;
inline constexpr uint32_t kAddressing = 0xe;
inline constexpr uint32_t kClampToEdge = 2;
inline constexpr uint32_t kBorder = 4;
inline constexpr uint32_t kRepeat = 6;
inline constexpr uint32_t kMirror = 8;
inline constexpr uint32_t kLinear = 0x20;
inline constexpr std::array kAddressingShifts = {0, 8, 12};  // CUDA has a mode for each axis.
}  // namespace sampler_bits

}  // namespace sarek::ir
