// Images: what OpenCL's image arguments and CUDA's textures and surfaces take.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "sarek/buffer.h"

namespace sarek {

namespace detail {
class ImageState;
}  // namespace detail

// The channels of a texel, in the order of their addresses.
enum class ChannelOrder : std::uint8_t {
  kR,
  kA,
  kRG,
  kRA,
  kRGBA,
  kBGRA,
  kARGB,
  kIntensity,
  kLuminance
};

// The first four read as floats from 0 or -1 to 1.
enum class ChannelType : std::uint8_t {
  kUnorm8,
  kUnorm16,
  kSnorm8,
  kSnorm16,
  kUint8,
  kUint16,
  kUint32,
  kInt8,
  kInt16,
  kInt32,
  kHalf,
  kFloat
};

struct ImageLayout {
  std::size_t width;
  std::size_t height = 1;
  std::size_t depth = 1;  // Or the layers of an array, also of one with a single row.
  ChannelOrder order = ChannelOrder::kRGBA;
  ChannelType type = ChannelType::kFloat;
  // In bytes, and whole texels. 0 for no gaps.
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
};

// What a coordinate outside the image reads. The last two need normalised coordinates.
enum class Addressing : std::uint8_t { kNone, kClampToEdge, kBorder, kRepeat, kMirror };
enum class Filter : std::uint8_t { kNearest, kLinear };

// How an image is read. As the argument for OpenCL's sampler_t, only the first axis's addressing
// counts, and `border` does not.
struct Sampler {
  Filter filter = Filter::kNearest;
  std::array<Addressing, 3> addressing = {Addressing::kClampToEdge, Addressing::kClampToEdge,
                                          Addressing::kClampToEdge};
  bool is_normalised = false;                // Coordinates run from 0 to 1.
  std::array<std::uint32_t, 4> border = {};  // The bits of what each channel reads as there.

  // The lowest eight are those of OpenCL C's CLK_ constants.
  constexpr std::uint32_t bits() const {
    const auto along = [&](std::size_t axis) {
      return 2 * static_cast<std::uint32_t>(addressing[axis]);
    };
    return (is_normalised ? 1 : 0) | along(0) | (filter == Filter::kLinear ? 0x20 : 0x10) |
           along(1) << 8 | along(2) << 12;
  }
};

// A buffer's bytes with a layout, from Device::image(). An image keeps its buffer alive; upload to
// and read from that buffer. Copies share the image, and may be used from any thread.
class SAREK_API Image {
 public:
  // The bytes from the first texel to the last. Both references last as long as the image.
  const Buffer<std::byte>& texels() const;
  const ImageLayout& layout() const;  // With its pitches filled in.

  // The cudaTextureObject_t or cudaSurfaceObject_t that stands for the image in Raw arguments and
  // in memory, while the image lives. Throws kInvalidArgument unless its buffer has an address.
  std::uint64_t handle() const;

 private:
  friend struct detail::Access;
  Image() = default;

  std::shared_ptr<const detail::ImageState> state_;
};

}  // namespace sarek
