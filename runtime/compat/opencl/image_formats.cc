#include "runtime/compat/opencl/image_formats.h"

#include <CL/cl_half.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>

namespace sarek::opencl {
namespace {

struct OrderRow {
  cl_channel_order name;
  ChannelOrder order;
  std::string_view channels;
};
constexpr OrderRow kOrders[] = {{CL_R, ChannelOrder::kR, "r"},
                                {CL_A, ChannelOrder::kA, "a"},
                                {CL_RG, ChannelOrder::kRG, "rg"},
                                {CL_RA, ChannelOrder::kRA, "ra"},
                                {CL_RGBA, ChannelOrder::kRGBA, "rgba"},
                                {CL_BGRA, ChannelOrder::kBGRA, "bgra"},
                                {CL_ARGB, ChannelOrder::kARGB, "argb"},
                                {CL_INTENSITY, ChannelOrder::kIntensity, "r"},
                                {CL_LUMINANCE, ChannelOrder::kLuminance, "r"}};

struct TypeRow {
  cl_channel_type name;
  ChannelType type;
  size_t bytes;
  bool is_integer;
};
constexpr TypeRow kTypes[] = {{CL_UNORM_INT8, ChannelType::kUnorm8, 1, false},
                              {CL_UNORM_INT16, ChannelType::kUnorm16, 2, false},
                              {CL_SNORM_INT8, ChannelType::kSnorm8, 1, false},
                              {CL_SNORM_INT16, ChannelType::kSnorm16, 2, false},
                              {CL_UNSIGNED_INT8, ChannelType::kUint8, 1, true},
                              {CL_UNSIGNED_INT16, ChannelType::kUint16, 2, true},
                              {CL_UNSIGNED_INT32, ChannelType::kUint32, 4, true},
                              {CL_SIGNED_INT8, ChannelType::kInt8, 1, true},
                              {CL_SIGNED_INT16, ChannelType::kInt16, 2, true},
                              {CL_SIGNED_INT32, ChannelType::kInt32, 4, true},
                              {CL_HALF_FLOAT, ChannelType::kHalf, 2, false},
                              {CL_FLOAT, ChannelType::kFloat, 4, false}};

bool go_together(const OrderRow& order, const TypeRow& type) {
  if (order.name == CL_BGRA || order.name == CL_ARGB) return type.bytes == 1;
  return !type.is_integer || (order.name != CL_INTENSITY && order.name != CL_LUMINANCE);
}

uint32_t encode_channel(ChannelType type, size_t bytes, uint32_t bits) {
  using enum ChannelType;
  const auto real = std::bit_cast<float>(bits);
  const auto most = static_cast<uint32_t>((uint64_t{1} << 8 * bytes) - 1);
  const auto most_signed = static_cast<int32_t>(most / 2);
  const auto scaled = [&](float least, float by) {
    return std::isnan(real)
               ? 0
               : static_cast<int32_t>(std::nearbyint(std::clamp(real, least, 1.F) * by));
  };
  if (type == kUnorm8 || type == kUnorm16) return scaled(0, static_cast<float>(most));
  if (type == kSnorm8 || type == kSnorm16) return scaled(-1, static_cast<float>(most_signed));
  if (type == kUint8 || type == kUint16) return std::min(bits, most);
  if (type == kInt8 || type == kInt16)
    return std::clamp(static_cast<int32_t>(bits), -most_signed - 1, most_signed);
  return type == kHalf ? cl_half_from_float(real, CL_HALF_RTE) : bits;
}

}  // namespace

std::vector<cl_image_format> supported_formats() {
  std::vector<cl_image_format> all;
  for (const OrderRow& order : kOrders) {
    for (const TypeRow& type : kTypes) {
      if (go_together(order, type)) all.push_back({order.name, type.name});
    }
  }
  return all;
}

TexelFormat::TexelFormat(const cl_image_format* given) {
  require(given != nullptr && given->image_channel_order >= CL_R &&
              given->image_channel_order <= CL_ABGR &&
              given->image_channel_data_type >= CL_SNORM_INT8 &&
              given->image_channel_data_type <= CL_UNORM_INT_101010_2,
          CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "there is no such order or type of channels");
  const auto* const its_order =
      std::ranges::find(kOrders, given->image_channel_order, &OrderRow::name);
  const auto* const its_type =
      std::ranges::find(kTypes, given->image_channel_data_type, &TypeRow::name);
  require(its_order != std::end(kOrders) && its_type != std::end(kTypes),
          CL_IMAGE_FORMAT_NOT_SUPPORTED, "there are no packed, depth or sRGB formats");
  require(go_together(*its_order, *its_type), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
          "that order does not go with that type");
  order = its_order->order;
  type = its_type->type;
  channel_bytes = its_type->bytes;
  for (const char letter : its_order->channels)
    channels.push_back(static_cast<int>(std::string_view("rgba").find(letter)));
}

std::vector<std::byte> TexelFormat::encode(const void* colour) const {
  std::array<uint32_t, 4> given = {};
  std::memcpy(given.data(), colour, sizeof given);
  std::vector<std::byte> texel(bytes());
  for (size_t index = 0; index < channels.size(); ++index) {
    const uint32_t bits = encode_channel(type, channel_bytes, given[channels[index]]);
    std::memcpy(&texel[index * channel_bytes], &bits, channel_bytes);
  }
  return texel;
}

}  // namespace sarek::opencl
