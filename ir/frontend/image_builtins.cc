// Sampling, as section 8.2 of OpenCL's specification and CUDA's appendix on texture fetching have
// it. The code serves every format and sampler, and folds once those are constants. No access
// leaves the image, whatever the coordinates and the addressing mode.
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ir/frontend/builtins.h"
#include "ir/frontend/draft.h"
#include "ir/passes/passes.h"

namespace sarek::ir::frontend {
namespace {

Expr part_of_image(const Expr& handle, ImageField field, int index = 0) {
  return marker(kImagePart, field == ImageField::kTexels ? kU64 : kU32,
                {handle, word(static_cast<uint32_t>(field) + index)});
}

Expr signed_word(int value) { return constant(kI32, value); }
Expr single(double value) { return float_constant(kF32, value); }

class ImageAccess {
 public:
  // `layer` is an i32, or null. `type` is f32, i32 or u32.
  ImageAccess(Builder& out, const Expr& handle, size_t dimensions, const Expr& layer, Type type,
              bool is_cudas)
      : out_(out),
        handle_(handle),
        type_(type),
        is_cudas_(is_cudas),
        format_(part(ImageField::kFormat)) {
    texels_ = out_.hold(pointer_at(part_of_image(handle, ImageField::kTexels)));
    for (size_t axis = 0; axis < dimensions; ++axis) {
      sizes_.push_back(convert(kI32, part(ImageField::kWidth, static_cast<int>(axis))));
      pitches_.push_back(
          axis == 0 ? signed_word(1)
                    : convert(kI32, part(ImageField::kRowPitch, static_cast<int>(axis) - 1)));
    }
    if (!layer) return;
    const Expr layers = convert(kI32, part(ImageField::kDepth));
    has_layer_ = is_within(layer, layers);
    first_ = out_.hold(binary(Op::kMul, nearest_within(layer, layers),
                              convert(kI32, part(ImageField::kSlicePitch))));
  }

  Operands read(const Operands& coordinates, const Expr& sampler) {
    if (!coordinates[0]->type.is_float()) {
      std::vector<Spot> spots;
      spots.reserve(sizes_.size());
      for (size_t axis = 0; axis < sizes_.size(); ++axis)
        spots.push_back(spot(coordinates[axis], axis, sampler, false));
      return components_of(channels_at(spots));
    }
    const Operands scaled = in_texels(coordinates, sampler);
    const Operands result = zeros();
    const auto take = [&](const Operands& channels) {
      for (size_t c = 0; c < 4; ++c) out_.assign(result[c], channels[c]);
    };
    const auto nearest = [&] {
      std::vector<Spot> spots;
      spots.reserve(sizes_.size());
      for (size_t axis = 0; axis < sizes_.size(); ++axis)
        spots.push_back(spot(convert(kI32, unary(Op::kFloor, scaled[axis])), axis, sampler, true));
      take(channels_at(spots));
    };
    choose(
        type_.is_float() ? has(sampler, sampler_bits::kLinear) : boolean(false),
        [&] { take(filtered(scaled, sampler)); }, nearest);
    return components_of(result);
  }

  // One channel of the four texels that a linear filter would blend, in CUDA's order.
  Operands gather(const Operands& coordinates, const Expr& sampler, const Expr& channel) {
    const std::vector<Pair> pairs = pairs_around(in_texels(coordinates, sampler), sampler);
    Operands all;
    for (const unsigned corner : {2, 3, 1, 0})
      all.push_back(pick(channels_at(corner_of(pairs, corner)), channel));
    return all;
  }

  void write(const Operands& coordinates, const Operands& colour) {
    Expr is_inside = has_layer_;
    Expr texel = first_;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      is_inside = binary(Op::kAnd, is_inside, is_within(coordinates[axis], sizes_[axis]));
      texel = binary(Op::kAdd, texel, binary(Op::kMul, coordinates[axis], pitches_[axis]));
    }
    Operands channels;
    for (uint32_t c = 0; c < 4; ++c) {
      Expr value = colour[3];
      for (const int i : {2, 1, 0})
        value = select(binary(Op::kEq, source_of(i), word(c)), colour[i], value);
      channels.push_back(out_.hold(convert(type_, value)));
    }
    out_.branch(is_inside, [&] {
      for_each_channel(texel, [&](size_t c, Type stored, const Expr& address) {
        out_.emit(
            Store{address, encoded(channels[c], stored), {static_cast<uint32_t>(stored.size())}});
      });
    });
  }

 private:
  // A place along one axis.
  struct Spot {
    Expr index;
    Expr is_inside;  // Otherwise it is on the border.
  };
  struct Pair {
    std::array<Spot, 2> spots;
    Expr weight;  // Of the second.
  };

  Expr part(ImageField field, int index = 0) {
    return out_.hold(part_of_image(handle_, field, index));
  }
  static Expr bits_of(const Expr& whole, int shift, uint32_t mask) {
    return binary(Op::kAnd, binary(Op::kShr, whole, word(shift)), word(mask));
  }
  static Expr has(const Expr& whole, uint32_t flag) {
    return binary(Op::kNe, binary(Op::kAnd, whole, word(flag)), word(0));
  }
  static Expr is_within(const Expr& index, const Expr& size) {
    return binary(Op::kAnd, binary(Op::kLe, signed_word(0), index), binary(Op::kLt, index, size));
  }
  static Expr nearest_within(const Expr& index, const Expr& size) {
    return clamped(index, signed_word(0), binary(Op::kSub, size, signed_word(1)));
  }
  static Expr pick(const Operands& channels, const Expr& which) {
    Expr value = channels[0];
    for (const uint32_t c : {1, 2, 3})
      value = select(binary(Op::kEq, which, word(c)), channels[c], value);
    return value;
  }
  Expr is_mode(const Expr& sampler, size_t axis, uint32_t mode) const {
    return simplify(binary(Op::kEq,
                           bits_of(sampler, is_cudas_ ? sampler_bits::kAddressingShifts[axis] : 0,
                                   sampler_bits::kAddressing),
                           word(mode)));
  }
  Expr source_of(int component) const {
    return bits_of(format_, texel_format::kSourcesShift + 4 * component, 15);
  }
  Operands zeros() {
    Operands all(4);
    for (Expr& one : all) one = out_.mutable_copy(constant(type_, 0));
    return all;
  }
  void choose(const Expr& test, absl::FunctionRef<void()> if_true,
              absl::FunctionRef<void()> if_false) {
    const Expr known = simplify(test);
    if (known->is_constant()) return known->bits() != 0 ? if_true() : if_false();
    out_.branch(test, if_true, if_false);
  }

  Operands in_texels(const Operands& coordinates, const Expr& sampler) {
    Operands all;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const Expr& s = coordinates[axis];
      const Expr repeated = binary(Op::kSub, s, unary(Op::kFloor, s));
      const Expr even =
          binary(Op::kMul, single(2), unary(Op::kRint, binary(Op::kMul, single(0.5), s)));
      const Expr folded = select(is_mode(sampler, axis, sampler_bits::kRepeat), repeated,
                                 select(is_mode(sampler, axis, sampler_bits::kMirror),
                                        unary(Op::kAbs, binary(Op::kSub, s, even)), s));
      all.push_back(
          out_.hold(simplify(select(has(sampler, sampler_bits::kNormalised),
                                    binary(Op::kMul, folded, convert(kF32, sizes_[axis])), s))));
    }
    return all;
  }

  Spot spot(Expr index, size_t axis, const Expr& sampler, bool may_repeat) {
    const Expr& size = sizes_[axis];
    index = out_.hold(index);
    if (may_repeat) {
      const Expr wrapped =
          select(binary(Op::kLt, index, signed_word(0)), binary(Op::kAdd, index, size),
                 select(binary(Op::kLt, index, size), index, binary(Op::kSub, index, size)));
      index = out_.hold(
          simplify(select(is_mode(sampler, axis, sampler_bits::kRepeat), wrapped, index)));
    }
    const Expr has_border = is_mode(sampler, axis, sampler_bits::kBorder);
    return {
        out_.hold(simplify(select(has_border, index, nearest_within(index, size)))),
        out_.hold(simplify(binary(Op::kOr, unary(Op::kNot, has_border), is_within(index, size))))};
  }

  std::vector<Pair> pairs_around(const Operands& scaled, const Expr& sampler) {
    std::vector<Pair> pairs;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const Expr centred = out_.hold(binary(Op::kSub, scaled[axis], single(0.5)));
      const Expr below = out_.hold(unary(Op::kFloor, centred));
      const Expr low = out_.hold(binary(Op::kMin, convert(kI32, below), sizes_[axis]));
      Expr weight = binary(Op::kSub, centred, below);
      // NVIDIA's hardware keeps eight bits of it.
      if (is_cudas_)
        weight = binary(Op::kMul, unary(Op::kRint, binary(Op::kMul, weight, single(256))),
                        single(0x1p-8));
      pairs.push_back({{spot(low, axis, sampler, true),
                        spot(binary(Op::kAdd, low, signed_word(1)), axis, sampler, true)},
                       out_.hold(weight)});
    }
    return pairs;
  }

  static std::vector<Spot> corner_of(const std::vector<Pair>& pairs, unsigned corner) {
    std::vector<Spot> spots(pairs.size());
    for (size_t axis = 0; axis < pairs.size(); ++axis)
      spots[axis] = pairs[axis].spots[corner >> axis & 1];
    return spots;
  }

  Operands filtered(const Operands& scaled, const Expr& sampler) {
    const std::vector<Pair> pairs = pairs_around(scaled, sampler);
    Operands sums(4);
    for (unsigned corner = 0; corner < 1U << pairs.size(); ++corner) {
      Expr weight;
      for (size_t axis = 0; axis < pairs.size(); ++axis) {
        const Expr own = (corner >> axis & 1) != 0
                             ? pairs[axis].weight
                             : binary(Op::kSub, single(1), pairs[axis].weight);
        weight = weight ? binary(Op::kMul, weight, own) : own;
      }
      weight = out_.hold(weight);
      const Operands channels = channels_at(corner_of(pairs, corner));
      for (size_t c = 0; c < 4; ++c)
        sums[c] = out_.hold(corner == 0 ? binary(Op::kMul, weight, channels[c])
                                        : out_.multiply_add(weight, channels[c], sums[c]));
    }
    return sums;
  }

  // Calls `access` for each channel that the format has, in a branch for each size.
  void for_each_channel(const Expr& texel,
                        absl::FunctionRef<void(size_t, Type, const Expr&)> access) {
    const Expr count = out_.hold(convert(kI32, bits_of(format_, texel_format::kChannelsShift, 7)));
    const Expr first = out_.hold(binary(Op::kMul, texel, count));
    const auto all = [&](Type stored) {
      for (int c = 0; c < 4; ++c) {
        const Expr address =
            offset(offset(texels_, first, stored.size()), signed_word(c), stored.size());
        choose(
            c == 0 ? boolean(true) : binary(Op::kLt, signed_word(c), count),
            [&] { access(c, stored, address); }, [] {});
      }
    };
    choose(
        has(format_, 4), [&] { all(type_); },
        [&] { choose(has(format_, 2), [&] { all(kU16); }, [&] { all(kU8); }); });
  }

  // As they are stored, but decoded.
  Operands channels_at(const std::vector<Spot>& spots) {
    Expr is_inside = boolean(true);
    Expr texel = first_;
    for (size_t axis = 0; axis < spots.size(); ++axis) {
      is_inside = binary(Op::kAnd, is_inside, spots[axis].is_inside);
      texel = binary(Op::kAdd, texel, binary(Op::kMul, spots[axis].index, pitches_[axis]));
    }
    Operands channels = zeros();
    const auto fetch = [&] {
      for_each_channel(texel, [&](size_t c, Type stored, const Expr& address) {
        out_.assign(channels[c],
                    decoded(out_.load(stored, address, {static_cast<uint32_t>(stored.size())})));
      });
    };
    choose(is_inside, fetch, [&] {
      for (int c = 0; is_cudas_ && c < 4; ++c)
        out_.assign(channels[c], bitcast(type_, part_of_image(handle_, ImageField::kBorder, c)));
    });
    return channels;
  }

  Operands components_of(const Operands& channels) {
    Operands all;
    for (int i = 0; i < 4; ++i) {
      const Expr source = out_.hold(source_of(i));
      const Expr missing = convert(type_, binary(Op::kSub, source, word(texel_format::kZero)));
      all.push_back(out_.hold(select(binary(Op::kLt, source, word(texel_format::kZero)),
                                     pick(channels, source), missing)));
    }
    return all;
  }

  // What stands for 1 in a normalised channel.
  Expr unit_of(Type stored) const {
    return select(has(format_, texel_format::kSigned),
                  single(static_cast<double>(stored.max() >> 1)),
                  single(static_cast<double>(stored.max())));
  }

  Expr decoded(const Expr& raw) const {
    const Type stored = raw->type;
    if (stored.size() == 4) return raw;
    const Expr number =
        select(has(format_, texel_format::kSigned),
               convert(kI32, convert(integer_type(stored.size(), true), raw)), convert(kI32, raw));
    if (!type_.is_float()) return convert(type_, number);
    const Expr scaled =
        binary(Op::kMax, binary(Op::kDiv, convert(kF32, number), unit_of(stored)), single(-1));
    return stored == kU8 ? scaled
                         : select(has(format_, texel_format::kFloat),
                                  convert(kF32, bitcast(kF16, raw)), scaled);
  }

  Expr encoded(const Expr& value, Type stored) const {
    if (stored.size() == 4) return value;
    const Type with_sign = integer_type(stored.size(), true);
    const Expr is_signed = has(format_, texel_format::kSigned);
    if (!type_.is_float()) {
      const Type range = type_.is_signed() ? with_sign : stored;
      return convert(stored, clamped(value, constant(type_, static_cast<Bits>(range.min())),
                                     constant(type_, static_cast<Bits>(range.max()))));
    }
    const Expr rounded = unary(Op::kRint, binary(Op::kMul, value, unit_of(stored)));
    const Expr normalised =
        select(is_signed, convert(stored, convert(with_sign, rounded)), convert(stored, rounded));
    return stored == kU8 ? normalised
                         : select(has(format_, texel_format::kFloat),
                                  bitcast(kU16, convert(kF16, value)), normalised);
  }

  Builder& out_;
  const Expr handle_;
  const Type type_;
  const bool is_cudas_;
  const Expr format_;
  Expr texels_;
  Operands sizes_;
  Operands pitches_;
  Expr has_layer_ = boolean(true);
  Expr first_ = signed_word(0);  // The layer's first texel.
};

// CLK_UNORM_INT8 and its relatives.
Expr opencl_channel_type(const Expr& format) {
  using namespace texel_format;  // NOLINT(google-build-using-namespace)
  static constexpr std::pair<uint32_t, uint32_t> kTypes[] = {{kNormalised | kSigned | 1, 0x10d0},
                                                             {kNormalised | kSigned | 2, 0x10d1},
                                                             {kNormalised | 1, 0x10d2},
                                                             {kNormalised | 2, 0x10d3},
                                                             {kSigned | 1, 0x10d7},
                                                             {kSigned | 2, 0x10d8},
                                                             {kSigned | 4, 0x10d9},
                                                             {1, 0x10da},
                                                             {2, 0x10db},
                                                             {4, 0x10dc},
                                                             {kFloat | 2, 0x10dd}};
  Expr type = word(0x10de);
  for (const auto& [bits, number] : kTypes)
    type = select(binary(Op::kEq, binary(Op::kAnd, format, word(0xff)), word(bits)), word(number),
                  type);
  return type;
}

// CLK_R and its relatives.
Expr opencl_channel_order(const Expr& format) {
  static constexpr std::pair<uint32_t, uint32_t> kOrders[] = {
      {0x5440, 0x10b0}, {0x0444, 0x10b1}, {0x5410, 0x10b2}, {0x1440, 0x10b3},
      {0x3012, 0x10b6}, {0x0321, 0x10b7}, {0x0000, 0x10b8}, {0x5000, 0x10b9}};
  Expr order = word(0x10b5);
  for (const auto& [sources, number] : kOrders)
    order = select(
        binary(Op::kEq, binary(Op::kShr, format, word(texel_format::kSourcesShift)), word(sources)),
        word(number), order);
  return order;
}

std::optional<Operands> lower_image_query(absl::string_view what, const VectorCall& call,
                                          Builder& builder) {
  const auto part = [&](ImageField field) {
    return builder.hold(part_of_image(call.arguments[0][0], field));
  };
  if (what == "width") return Operands{part(ImageField::kWidth)};
  if (what == "height") return Operands{part(ImageField::kHeight)};
  if (what == "depth" || what == "array_size") return Operands{part(ImageField::kDepth)};
  if (what == "channel_data_type") return Operands{opencl_channel_type(part(ImageField::kFormat))};
  if (what == "channel_order") return Operands{opencl_channel_order(part(ImageField::kFormat))};
  if (what != "dim") return std::nullopt;
  Operands all = {part(ImageField::kWidth), part(ImageField::kHeight)};
  if (call.count == 4) all.insert(all.end(), {part(ImageField::kDepth), word(0)});
  return all;
}

std::optional<Operands> lower_opencl_image(const VectorCall& call, Builder& builder) {
  absl::string_view name = call.name;
  if (absl::ConsumePrefix(&name, "get_image_")) return lower_image_query(name, call, builder);
  const bool reads = absl::ConsumePrefix(&name, "read_image");
  // More arguments would be a level of detail.
  if ((!reads && !absl::ConsumePrefix(&name, "write_image")) || call.arguments.size() > 3)
    return std::nullopt;
  const Operands& coordinates = reads ? call.arguments.back() : call.arguments[1];
  Expr layer = call.image->is_array ? coordinates[call.image->dimensions] : nullptr;
  if (layer && layer->type.is_float()) layer = builder.hold(convert(kI32, unary(Op::kRint, layer)));
  ImageAccess image(builder, call.arguments[0][0], call.image->dimensions, layer,
                    name == "i"    ? kI32
                    : name == "ui" ? kU32
                                   : kF32,
                    false);
  if (reads)
    return image.read(coordinates, call.arguments.size() == 3 ? call.arguments[1][0] : word(0));
  image.write(coordinates, call.arguments[2]);
  return Operands();
}

}  // namespace

// sarek_textures.h describes the built-ins of CUDA's.
std::optional<Operands> lower_image_builtin(const VectorCall& call, Builder& builder) {
  if (call.image) return lower_opencl_image(call, builder);
  absl::string_view name = call.name;
  if (!absl::ConsumePrefix(&name, "__sarek_image_")) return std::nullopt;
  const Expr& handle = call.arguments[0][0];
  if (name == "texels") return Operands{pointer_at(part_of_image(handle, ImageField::kTexels))};
  if (name == "part")
    return Operands{part_of_image(handle, static_cast<ImageField>(call.arguments[1][0]->bits()))};
  const Operands& coordinates = call.arguments[1];
  const bool has_layer = absl::StartsWith(name, "layer_");
  ImageAccess image(builder, handle, coordinates.size(), has_layer ? call.arguments[2][0] : nullptr,
                    call.result, true);
  if (!coordinates[0]->type.is_float()) return image.read(coordinates, word(sampler_bits::kBorder));
  const Expr sampler = builder.hold(part_of_image(handle, ImageField::kSampler));
  if (absl::StartsWith(name, "gather_"))
    return image.gather(coordinates, sampler, convert(kU32, call.arguments[2][0]));
  return image.read(coordinates, sampler);
}

}  // namespace sarek::ir::frontend
