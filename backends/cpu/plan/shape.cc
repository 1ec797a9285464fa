#include "backends/cpu/plan/shape.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "backends/host/host_device.h"

namespace sarek::backends::cpu {
namespace {

using ir::ExprKind;
using ir::magnitude;
using ir::Op;
using ir::Range;
using ir::Wide;
using Kind = Shape::Kind;

// Keeps products of offsets far from overflow.
constexpr Wide kMaxOffset = Wide{1} << 45;

int trailing_zeros(Wide value) { return std::countr_zero(static_cast<uint64_t>(value)); }

// What a constant second operand divides by, if the operation is a division in any spelling.
std::optional<Wide> constant_divisor(Op op, ir::Type type, const Shape& b) {
  if (!b.is_constant() || b.low < 0) return std::nullopt;
  if ((op == Op::kDiv || op == Op::kRem) && b.low > 0) return b.low;
  if (op == Op::kShr && b.low < type.bits()) return Wide{1} << static_cast<int>(b.low);
  if (op == Op::kAnd && (b.low & (b.low + 1)) == 0) return b.low + 1;
  return std::nullopt;
}

std::optional<Wide> constant_factor(Op op, ir::Type type, const Shape& b) {
  if (!b.is_constant() || magnitude(b.low) > kMaxOffset) return std::nullopt;
  if (op == Op::kMul) return b.low;
  if (op == Op::kShl && b.low >= 0 && b.low < std::min(type.bits(), 40)) {
    return Wide{1} << static_cast<int>(b.low);
  }
  return std::nullopt;
}

// Of the exact result, before it wraps.
std::optional<Range> range_of(Op op, ir::Type type, const Shape& a, const Shape& b) {
  if (op == Op::kAdd) return Range{a.low + b.low, a.high + b.high};
  if (op == Op::kSub) return Range{a.low - b.high, a.high - b.low};
  if (op == Op::kMin) return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
  if (op == Op::kMax) return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
  if (op == Op::kAnd && b.low >= 0) return Range{0, b.high};
  if (a.low < 0 || b.low < 0) return std::nullopt;
  if (const auto factor = constant_factor(op, type, b))
    return Range{a.low * *factor, a.high * *factor};
  if (op == Op::kMul && std::max(a.high, b.high) <= kMaxOffset) {
    return Range{a.low * b.low, a.high * b.high};
  }
  if (op == Op::kRem && b.low > 0) return Range{0, std::min(a.high, b.high - 1)};
  if (const auto divisor = constant_divisor(op, type, b)) {
    return Range{a.low / *divisor, a.high / *divisor};
  }
  return std::nullopt;
}

uint64_t low_bits(uint64_t value, int count) {
  return count >= 64 ? value : value & ((uint64_t{1} << count) - 1);
}

// Whether all lanes lie in one aligned block of 2^bits numbers.
bool stays_in_block(const Shape& shape, int bits, int lanes) {
  bits = std::min(bits, shape.known_bits);
  const auto [least, most] = shape.offsets(lanes);
  const Wide place = low_bits(shape.residue, bits);
  return place + least >= 0 && place + most < Wide{1} << bits;
}

// Whether the known bits tell where the lanes lie between two multiples of the divisor.
bool is_placed(const Shape& a, std::optional<Wide> divisor) {
  return divisor && std::has_single_bit(static_cast<uint64_t>(*divisor)) &&
         trailing_zeros(*divisor) <= a.known_bits;
}

// Fills in all but the range.
class Stepper {
 public:
  Stepper(Shape& result, ir::Type type, int lanes) : result_(result), type_(type), lanes_(lanes) {}

  // `value_of` gives a lane's value, less one multiple of 2^known_bits for all.
  void set(Kind kind, int known_bits, absl::FunctionRef<Wide(int)> value_of) {
    if (kind == Kind::kVarying) return;
    const ir::Type centred = ir::integer_type(type_.size(), true);
    const Wide first = value_of(0);
    const auto centre = [&](Wide value) {
      return static_cast<int64_t>(ir::wrap(centred, static_cast<uint64_t>(value)));
    };
    std::array<int64_t, ir::kWarpSize> offsets = {};
    bool is_even = true;
    for (int lane = 1; lane < lanes_; ++lane) {
      offsets[lane] = centre(value_of(lane) - first);
      if (magnitude(offsets[lane]) > kMaxOffset) return;
      is_even &= offsets[lane] == centre(Wide{offsets[1]} * lane);
    }
    result_.kind = kind;
    result_.stride = is_even ? offsets[1] : 0;
    if (!is_even) result_.pattern.assign(offsets.begin(), offsets.begin() + lanes_);
    result_.known_bits = std::min(known_bits, type_.bits());
    result_.residue = low_bits(static_cast<uint64_t>(first), result_.known_bits);
  }

  Kind widened(const Shape& shape, ir::Type from) const {
    const bool safe = from.size() >= type_.size() || never_wraps(shape, from, lanes_);
    return safe ? shape.kind : std::max(shape.kind, Kind::kLikely);
  }

  void convert(const Shape& a, ir::Type from) {
    if (!a.is_known(from))
      return set(widened(a, from), a.known_bits, [&](int lane) { return at(a, lane); });
    set(widened(a, from), 64,
        [&](int lane) { return ir::to_integer(from, ir::wrap(from, a.residue)) + a.offset(lane); });
  }

  void operate(Op op, const Shape& a, const Shape& b) {
    const Kind kind = std::max(a.kind, b.kind);
    const int known = std::min(a.known_bits, b.known_bits);
    if (kind == Kind::kVarying) return;
    const auto by_lane = [&](int lane) {
      const auto bits = [&](const Shape& x) {
        return ir::wrap(type_, static_cast<uint64_t>(at(x, lane)));
      };
      return ir::to_integer(type_, ir::evaluate(op, type_, bits(a), bits(b)));
    };
    if (op == Op::kAdd || op == Op::kSub || op == Op::kNeg || known >= type_.bits())
      return set(kind, known, by_lane);
    if (const auto factor = constant_factor(op, type_, b))
      return set(kind, a.known_bits + trailing_zeros(*factor), by_lane);
    const bool is_bitwise = op == Op::kAnd || op == Op::kOr || op == Op::kXor;
    if ((op == Op::kMul || is_bitwise) && a.is_constant() && !b.is_constant())
      return operate(op, b, a);
    if (is_bitwise && b.is_uniform() && b.is_known(type_)) {
      const auto is_low = [&](uint64_t bits) {
        return low_bits(bits, type_.bits()) == low_bits(bits, a.known_bits);
      };
      if (is_low(b.residue)) return set(kind, op == Op::kAnd ? 64 : a.known_bits, by_lane);
      if (op == Op::kAnd && is_low(~b.residue)) return set(kind, a.known_bits, by_lane);
    }
    if (divide(op, a, b)) return;
    if (a.steps_by(0) && b.steps_by(0))
      return set(kind, op == Op::kMul ? zeros_of(a) + zeros_of(b) : 0, [](int) { return 0; });
    // A clamp that does not bite leaves the offsets.
    if ((op == Op::kMin || op == Op::kMax) && (a.steps_by(0) || b.steps_by(0)))
      set(Kind::kLikely, 0, [&](int lane) { return a.offset(lane) + b.offset(lane); });
  }

 private:
  static Wide at(const Shape& shape, int lane) { return Wide{shape.residue} + shape.offset(lane); }
  static int zeros_of(const Shape& shape) {
    return std::min(shape.known_bits, trailing_zeros(shape.residue));
  }

  bool divide(Op op, const Shape& a, const Shape& b) {
    const bool is_remainder = op == Op::kRem || op == Op::kAnd;
    const bool truncates = op == Op::kDiv || op == Op::kRem;
    const std::optional<Wide> divisor = constant_divisor(op, type_, b);
    const bool may_be_negative = truncates && a.low < 0;
    const DivisionGuess::Kind guess = guess_division(op, type_, a, b, lanes_).kind;
    const Kind kind =
        may_be_negative || guess != DivisionGuess::Kind::kNone ? Kind::kLikely : a.kind;
    const auto one_quotient = [&](int lane) { return is_remainder ? at(a, lane) : 0; };
    if (a.steps_by(0)) return false;
    if (divisor && (is_placed(a, divisor) || guess == DivisionGuess::Kind::kAligned)) {
      const int bits = trailing_zeros(*divisor);
      if (is_remainder) {
        set(kind, may_be_negative ? bits : 64,
            [&](int lane) { return at(a, lane) & (*divisor - 1); });
      } else {
        set(never_wraps(a, type_, lanes_) ? kind : Kind::kLikely,
            may_be_negative ? 0 : std::max(a.known_bits - bits, 0),
            [&](int lane) { return at(a, lane) >> bits; });
      }
    } else if (divisor && stays_in_block(a, trailing_zeros(*divisor), lanes_)) {
      set(kind, is_remainder ? std::min(a.known_bits, trailing_zeros(*divisor)) : 0, one_quotient);
    } else if (guess == DivisionGuess::Kind::kOneQuotient) {
      set(Kind::kLikely, 0, one_quotient);
    }
    return !result_.is_varying();
  }

  Shape& result_;
  ir::Type type_;
  int lanes_;
};

// Where a chunk holds several whole rows, or there are no others.
void step_across_rows(Shape& shape, const ir::ExprNode& position, const LaneLayout& layout) {
  const std::optional<ir::Extents>& size = layout.variant.group_size;
  const int lanes = layout.lanes;
  if (!size || lanes % (*size)[0] != 0 || (*size)[0] * (*size)[1] % lanes != 0) return;
  const int width = static_cast<int>((*size)[0]);
  const int axis = position.axis();
  const int known = axis == 1                             ? trailing_zeros(lanes / width)
                    : axis == 2                           ? 0
                    : position.is(ir::Position::kLocalId) ? 64
                                                          : trailing_zeros(width);
  Stepper(shape, position.type, lanes).set(Kind::kCertain, known, [&](int lane) {
    return axis == 0 ? lane % width : axis == 1 ? lane / width : 0;
  });
}

}  // namespace

Range Shape::offsets(int lanes) const {
  if (pattern.empty())
    return {std::min<Wide>(offset(lanes - 1), 0), std::max<Wide>(offset(lanes - 1), 0)};
  const auto [least, most] = std::ranges::minmax(pattern);
  return {least, most};
}

Shape join(const Shape& a, const Shape& b) {
  Shape result{Kind::kVarying, std::min(a.low, b.low), std::max(a.high, b.high)};
  if (a.is_varying() || b.is_varying() || a.stride != b.stride || a.pattern != b.pattern)
    return result;
  const int known = std::min({a.known_bits, b.known_bits, trailing_zeros(a.residue ^ b.residue)});
  return {std::max(a.kind, b.kind),  result.low, result.high, a.stride, a.pattern, known,
          low_bits(a.residue, known)};
}

bool never_wraps(const Shape& shape, ir::Type type, int lanes) {
  const auto [least, most] = shape.offsets(lanes);
  const Wide step = shape.pattern.empty() ? magnitude(shape.stride) : std::max(-least, most);
  return shape.high - shape.low + step <= type.max() - type.min() ||
         stays_in_block(shape, type.bits() - 1, lanes);
}

DivisionGuess guess_division(Op op, ir::Type type, const Shape& a, const Shape& b, int lanes) {
  using Guess = DivisionGuess::Kind;
  if (!type.is_integer() || a.is_varying() || a.steps_by(0) || !b.steps_by(0)) return {};
  const std::optional<Wide> divisor = constant_divisor(op, type, b);
  if (!divisor)
    return {(op == Op::kDiv || op == Op::kRem) && a.steps_by(1) ? Guess::kOneQuotient
                                                                : Guess::kNone};
  const auto [least, most] = a.offsets(lanes);
  if (is_placed(a, divisor) || stays_in_block(a, trailing_zeros(*divisor), lanes) || least < 0 ||
      *divisor > type.max())
    return {};
  if (*divisor > most) return {Guess::kOneQuotient, divisor};
  return {std::has_single_bit(static_cast<uint64_t>(*divisor)) ? Guess::kAligned : Guess::kNone,
          divisor};
}

Shape shape_of_position(const ir::ExprNode& position, const LaneLayout& layout) {
  const int axis = position.axis();
  const std::optional<ir::Extents>& size = layout.variant.group_size;
  Shape shape = Shape::uniform(position.type);
  if (layout.variant.small_ids) shape.high = ir::kI32.max();
  if (position.is(ir::Position::kLocalId) || position.is(ir::Position::kGroupSize)) {
    // Lanes past the end of a row count, too.
    const Wide extent = size ? (*size)[axis] : kHostLimits.group_threads;
    shape.high = position.is_thread_id()
                     ? (extent + layout.lanes - 1) / layout.lanes * layout.lanes - 1
                     : extent;
  }
  if (!position.is_thread_id()) return shape;
  if (!layout.by_rows) {
    shape.kind = Kind::kVarying;
    step_across_rows(shape, position, layout);
  } else if (axis == 0) {
    shape.stride = 1;
    shape.known_bits = trailing_zeros(layout.lanes);
    if (position.is(ir::Position::kGlobalId)) {
      shape.known_bits = size ? std::min(shape.known_bits, trailing_zeros((*size)[0])) : 0;
    } else if (size && std::cmp_less_equal((*size)[0], layout.lanes)) {
      shape.known_bits = position.type.bits();
    }
  }
  return shape;
}

Shape shape_of_result(const ir::ExprNode& node, std::span<const Shape> operands, int lanes) {
  const ir::Type type = node.type;
  const bool uniform = std::ranges::all_of(operands, &Shape::is_uniform);
  Shape result = uniform ? Shape::uniform(type) : Shape::varying(type);
  if (!type.is_integer() && !type.is_pointer()) return result;

  Stepper stepper(result, type, uniform ? 1 : lanes);
  std::optional<Range> range;
  switch (node.kind) {
    case ExprKind::kConstant:
      range = {ir::to_integer(type, node.bits()), ir::to_integer(type, node.bits())};
      stepper.set(Kind::kCertain, type.is_pointer() ? 0 : 64, [&](int) { return node.bits(); });
      break;
    case ExprKind::kOffset:
      stepper.set(std::max(operands[0].kind, stepper.widened(operands[1], node.operands[1]->type)),
                  0, [&](int lane) {
                    return operands[0].offset(lane) + Wide{operands[1].offset(lane)} * node.scale();
                  });
      break;
    case ExprKind::kConvert:
      if (const ir::Type from = node.operands[0]->type; from.is_integer() || from.is_pointer()) {
        range = {operands[0].low, operands[0].high};
        stepper.convert(operands[0], from);
      }
      break;
    case ExprKind::kOperation:
      range = range_of(node.op(), type, operands.front(), operands.back());
      stepper.operate(node.op(), operands.front(), operands.back());
      break;
    case ExprKind::kBitcast:
    case ExprKind::kSelect:
    case ExprKind::kMath:
    case ExprKind::kPacked:
    case ExprKind::kLibrary:
    case ExprKind::kAssembly:
    case ExprKind::kVariable:
    case ExprKind::kPosition:
    case ExprKind::kArray: break;
  }
  if (result.kind == Kind::kCertain && result.is_known(type)) {
    const Wide first = ir::to_integer(type, ir::wrap(type, result.residue));
    const auto [least, most] = result.offsets(lanes);
    range = {first + least, first + most};
  }
  if (range && range->low >= type.min() && range->high <= type.max()) {
    result.low = range->low;
    result.high = range->high;
  }
  if (result.is_constant() && type.is_integer())
    stepper.set(Kind::kCertain, 64, [&](int) { return result.low; });
  return result;
}

}  // namespace sarek::backends::cpu
