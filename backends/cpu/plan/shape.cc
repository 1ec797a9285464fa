#include "backends/cpu/plan/shape.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "backends/host/host_device.h"

namespace sarek::backends::cpu {
namespace {

using ir::ExprKind;
using ir::magnitude;
using ir::Op;
using ir::Range;
using ir::Wide;
using Kind = Shape::Kind;

// Keeps stride * lanes far from overflow.
constexpr Wide kMaxStride = Wide{1} << 40;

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
  if (!b.is_constant() || magnitude(b.low) > kMaxStride) return std::nullopt;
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
  if (op == Op::kMul && std::max(a.high, b.high) <= kMaxStride) {
    return Range{a.low * b.low, a.high * b.high};
  }
  if (op == Op::kRem && b.low > 0) return Range{0, std::min(a.high, b.high - 1)};
  if (const auto divisor = constant_divisor(op, type, b)) {
    return Range{a.low / *divisor, a.high / *divisor};
  }
  return std::nullopt;
}

// Fills in kind, stride and zeros.
class Stepper {
 public:
  Stepper(Shape& result, ir::Type type, int lanes) : result_(result), type_(type), lanes_(lanes) {}

  void set(Kind kind, Wide stride, int zeros) {
    const ir::Type centred = ir::integer_type(type_.size(), true);
    stride = ir::to_integer(centred, ir::wrap(centred, static_cast<uint64_t>(stride)));
    if (kind == Kind::kVarying || magnitude(stride) > kMaxStride) return;
    result_.kind = kind;
    result_.stride = static_cast<int64_t>(stride);
    result_.zeros = std::min(zeros, type_.bits() - 1);
  }

  Kind widened(const Shape& shape, ir::Type from) const {
    const bool safe = from.size() >= type_.size() || never_wraps(shape, from, lanes_);
    return safe ? shape.kind : std::max(shape.kind, Kind::kLikely);
  }

  void operate(Op op, const Shape& a, const Shape& b) {
    const Kind kind = std::max(a.kind, b.kind);
    const int zeros = std::min(a.zeros, b.zeros);
    if (kind == Kind::kVarying) return;
    if (op == Op::kAdd) return set(kind, Wide{a.stride} + b.stride, zeros);
    if (op == Op::kSub) return set(kind, Wide{a.stride} - b.stride, zeros);
    if (op == Op::kNeg) return set(kind, -a.stride, zeros);
    if (const auto factor = constant_factor(op, type_, b)) {
      return set(kind, a.stride * *factor, a.zeros + trailing_zeros(*factor));
    }
    if (op == Op::kMul && a.is_constant() && !b.is_constant()) return operate(op, b, a);
    if (a.stride == 0 && b.stride == 0) return set(kind, 0, op == Op::kMul ? a.zeros + b.zeros : 0);
    // A clamp that does not bite leaves the stride.
    if ((op == Op::kMin || op == Op::kMax) && (a.stride == 0 || b.stride == 0)) {
      return set(Kind::kLikely, a.stride + b.stride, 0);
    }
    if (a.stride == 1 && b.stride == 0) divide(op, a, b);
  }

 private:
  // A chunk of consecutive numbers has one quotient unless it straddles a multiple of the divisor.
  void divide(Op op, const Shape& a, const Shape& b) {
    const bool is_remainder = op == Op::kRem || op == Op::kAnd;
    const bool truncates = op == Op::kDiv || op == Op::kRem;
    const std::optional<Wide> divisor = constant_divisor(op, type_, b);
    const bool aligned = divisor && *divisor % lanes_ == 0 && (Wide{1} << a.zeros) >= lanes_;
    if (aligned && (!truncates || a.low >= 0)) {
      return set(a.kind, is_remainder ? 1 : 0,
                 is_remainder ? std::min(a.zeros, trailing_zeros(*divisor)) : 0);
    }
    if (truncates && (!divisor || *divisor >= lanes_)) set(Kind::kLikely, is_remainder ? 1 : 0, 0);
  }

  Shape& result_;
  ir::Type type_;
  int lanes_;
};

}  // namespace

Shape join(const Shape& a, const Shape& b) {
  Shape result{a.stride == b.stride ? std::max(a.kind, b.kind) : Kind::kVarying, a.stride,
               std::min(a.zeros, b.zeros), std::min(a.low, b.low), std::max(a.high, b.high)};
  if (result.is_varying()) result.stride = result.zeros = 0;
  return result;
}

bool never_wraps(const Shape& shape, ir::Type type, int lanes) {
  const bool narrow_range =
      shape.high - shape.low + magnitude(shape.stride) <= type.max() - type.min();
  const bool within_block =
      shape.stride > 0 && Wide{shape.stride} * (lanes - 1) < Wide{1} << shape.zeros;
  return shape.stride == 0 || narrow_range || within_block;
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
  } else if (axis == 0) {
    shape.stride = 1;
    shape.zeros = trailing_zeros(layout.lanes);
    if (position.is(ir::Position::kGlobalId)) {
      shape.zeros = size ? std::min(shape.zeros, trailing_zeros((*size)[0])) : 0;
    }
  }
  return shape;
}

Shape shape_of_result(const ir::ExprNode& node, std::span<const Shape> operands, int lanes) {
  const ir::Type type = node.type;
  const bool uniform = std::ranges::all_of(operands, &Shape::is_uniform);
  Shape result = uniform ? Shape::uniform(type) : Shape::varying(type);
  if (!type.is_integer() && !type.is_pointer()) return result;

  Stepper stepper(result, type, lanes);
  std::optional<Range> range;
  switch (node.kind) {
    case ExprKind::kConstant:
      range = {ir::to_integer(type, node.bits()), ir::to_integer(type, node.bits())};
      stepper.set(Kind::kLinear, 0, trailing_zeros(node.bits()));
      break;
    case ExprKind::kOffset:
      stepper.set(std::max(operands[0].kind, stepper.widened(operands[1], node.operands[1]->type)),
                  operands[0].stride + Wide{operands[1].stride} * node.scale(), 0);
      break;
    case ExprKind::kConvert:
      if (const ir::Type from = node.operands[0]->type; from.is_integer() || from.is_pointer()) {
        range = {operands[0].low, operands[0].high};
        stepper.set(stepper.widened(operands[0], from), operands[0].stride, operands[0].zeros);
      }
      break;
    case ExprKind::kOperation:
      range = range_of(node.op(), type, operands.front(), operands.back());
      stepper.operate(node.op(), operands.front(), operands.back());
      break;
    case ExprKind::kBitcast:
    case ExprKind::kSelect:
    case ExprKind::kMath:
    case ExprKind::kAssembly:
    case ExprKind::kVariable:
    case ExprKind::kPosition:
    case ExprKind::kArray: break;
  }
  if (range && range->low >= type.min() && range->high <= type.max()) {
    result.low = range->low;
    result.high = range->high;
  }
  return result;
}

}  // namespace sarek::backends::cpu
