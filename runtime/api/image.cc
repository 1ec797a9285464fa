#include "sarek/image.h"

#include <cstring>

#include "runtime/api/checks.h"
#include "runtime/api/errors.h"
#include "runtime/launch/access.h"
#include "runtime/launch/image_state.h"
#include "sarek/device.h"

namespace sarek {
namespace {

using detail::Access;
using detail::fail;

uint32_t format_of(const ImageLayout& layout) {
  using ir::texel_format::kFloat, ir::texel_format::kNormalised, ir::texel_format::kSigned;
  // Both are in the order of their enumerations. An order has its sources, and then its channels.
  static constexpr std::array<uint32_t, 12> kTypes = {kNormalised | 1,
                                                      kNormalised | 2,
                                                      kNormalised | kSigned | 1,
                                                      kNormalised | kSigned | 2,
                                                      1,
                                                      2,
                                                      4,
                                                      kSigned | 1,
                                                      kSigned | 2,
                                                      kSigned | 4,
                                                      kFloat | 2,
                                                      kFloat | 4};
  static constexpr std::array<uint32_t, 9> kOrders = {0x5440'01, 0x0444'01, 0x5410'02,
                                                      0x1440'02, 0x3210'04, 0x3012'04,
                                                      0x0321'04, 0x0000'01, 0x5000'01};
  const auto [type, order] =
      std::pair(static_cast<size_t>(layout.type), static_cast<size_t>(layout.order));
  if (type >= kTypes.size() || order >= kOrders.size())
    fail(ErrorCode::kInvalidArgument, "an image has no such order or type of channels");
  return kOrders[order] << ir::texel_format::kChannelsShift | kTypes[type];
}

// Fills in the pitches, and returns the bytes from the first texel to the end of the last.
size_t settle_layout(ImageLayout& layout, size_t channel_bytes, size_t texel_bytes) {
  const auto check_size = [&](ir::Wide bytes) {
    if (bytes / channel_bytes > INT32_MAX)
      fail(ErrorCode::kUnsupported, "an image has fewer than 2^31 channels in all, with its gaps");
    return static_cast<size_t>(bytes);
  };
  if (layout.width == 0 || layout.height == 0 || layout.depth == 0)
    fail(ErrorCode::kInvalidArgument, "an image of ", layout.width, " x ", layout.height, " x ",
         layout.depth, " has no texels");
  size_t bytes = check_size(ir::Wide{layout.width} * texel_bytes);
  size_t dense = bytes;
  for (const auto& [pitch, count] : {std::pair(&layout.row_pitch, layout.height),
                                     std::pair(&layout.slice_pitch, layout.depth)}) {
    if (*pitch == 0) *pitch = dense;
    if (*pitch < dense || *pitch % texel_bytes != 0)
      fail(ErrorCode::kInvalidArgument, "a pitch of ", *pitch, " bytes must be at least ", dense,
           ", and whole texels of ", texel_bytes);
    dense = check_size(ir::Wide{check_size(*pitch)} * count);
    bytes += *pitch * (count - 1);
  }
  return bytes;
}

}  // namespace

Image Device::image(const AnyBuffer& texels, const ImageLayout& layout,
                    const Sampler& sampler) const {
  const jit::View view = detail::view_for("make an image of", texels, *Access::state(*this));
  const auto state = std::make_shared<detail::ImageState>();
  const uint32_t format = format_of(layout);
  const size_t channel_bytes = format & ir::texel_format::kBytes;
  const size_t texel_bytes = channel_bytes * (format >> ir::texel_format::kChannelsShift & 7);
  const size_t bytes = settle_layout(state->layout = layout, channel_bytes, texel_bytes);
  if (bytes > texels.size_bytes() || view.bytes.begin % channel_bytes != 0)
    fail(ErrorCode::kInvalidArgument, "the image needs ", bytes,
         " bytes that start at a multiple of ", channel_bytes, ", and its buffer has ",
         texels.size_bytes(), " from byte ", view.bytes.begin);
  const std::shared_ptr<detail::BufferOwner>& owner = Access::owner(texels);
  state->texels = Access::make_bytes(owner).view(view.bytes.begin - owner->bytes.begin, bytes);
  const auto number = [](size_t value) { return static_cast<uint32_t>(value); };
  state->fields = {0,
                   number(layout.width),
                   number(layout.height),
                   number(layout.depth),
                   number(state->layout.row_pitch / texel_bytes),
                   number(state->layout.slice_pitch / texel_bytes),
                   format,
                   sampler.bits(),
                   sampler.border[0],
                   sampler.border[1],
                   sampler.border[2],
                   sampler.border[3]};
  if (const uint64_t address = texels.address(); address != 0) {
    std::array<std::byte, sizeof(ir::ImageFields) + 4> description = {};
    std::memcpy(&description[4], state->fields.data(), sizeof(ir::ImageFields));
    std::memcpy(description.data(), &address, sizeof address);
    state->description = Buffer<std::byte>(
        allocate_placed({}, description.size(), Placement::kFixedAddress, description.data()));
    Access::owner(state->description)->image = state;
  }
  return Access::make<Image>(state);
}

const Buffer<std::byte>& Image::texels() const { return Access::state(*this)->texels; }

const ImageLayout& Image::layout() const { return Access::state(*this)->layout; }

std::uint64_t Image::handle() const {
  const uint64_t address = Access::state(*this)->description.address();
  if (address == 0)
    fail(ErrorCode::kInvalidArgument,
         "an image has a handle only if its buffer has a fixed address");
  return address;
}

}  // namespace sarek
