#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "backends/source/printer.h"
#include "ir/fold.h"

namespace sarek::backends::source {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Op;
using ir::Type;

Type unsigned_like(Type type) { return ir::integer_type(type.size(), false); }

// Digits that read back as the same value, even by way of a double.
std::string digits_of(Type type, double value) {
  std::array<char, 32> buffer{};
  char* const first = buffer.data();
  char* const last = first + buffer.size();
  std::string digits(first, type == ir::kF64
                                ? std::to_chars(first, last, value).ptr
                                : std::to_chars(first, last, static_cast<float>(value)).ptr);
  if (double read = 0; !absl::SimpleAtod(digits, &read) ||
                       ir::from_double(type, read) != ir::from_double(type, value))
    digits = absl::StrFormat("%.9g", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

bool is_plain_constant(const Expr& expr) {
  if (!expr->is_constant()) return false;
  const double value = ir::to_double(expr->type, expr->bits());
  return value != 0 && !std::isnan(value);
}

bool is_known(const Expr& expr) {
  return expr->is_constant() ||
         ((expr->kind == ExprKind::kBitcast || expr->kind == ExprKind::kConvert) &&
          is_known(expr->operands[0]));
}

bool is_same_for_all_threads(const ir::Kernel& kernel, const Expr& expr) {
  return !ir::any_of<ir::ExprNode>(expr, [&](const ir::ExprNode& node) {
    return node.is_thread_id() ||
           (node.kind == ExprKind::kVariable && !kernel.is_parameter(node.variable()));
  });
}

}  // namespace

Text Printer::cast(Type type, const Text& value) const {
  if (!style_.is_glsl) return prefix(absl::StrCat("(", type_name(type), ")"), value);
  if (type.size() >= 4) return call(type_name(type), {value});
  // GLSL holds a narrow number in 32 bits.
  return call("bitfieldExtract",
              {call(type_name(type), {value}), {"0"}, {absl::StrCat(type.bits())}});
}

Text Printer::integer(Type type, ir::Bits bits) const {
  const std::string suffix = literal_suffix(type);
  const auto value = static_cast<int64_t>(bits);
  if (!type.is_signed()) {
    return {bits < 1 << 24 ? absl::StrCat(bits, suffix)
                           : absl::StrCat("0x", absl::Hex(bits), suffix)};
  }
  // The most negative number's magnitude is no literal of its type.
  if (value == type.min() && type.size() >= 4)
    return {absl::StrCat("(", value + 1, suffix, " - 1)")};
  return {absl::StrCat(value, suffix), value < 0 ? Binds::kPrefix : Binds::kAtom};
}

Text Printer::real(Type type, ir::Bits bits) {
  const double value = ir::to_double(type, bits);
  const bool is_normal =
      type == ir::kF32 ? std::isnormal(static_cast<float>(value)) : std::isnormal(value);
  if (!is_normal && bits != 0)
    return call(function("from_bits", type), {integer(unsigned_like(type), bits)});
  return {digits_of(type, value) + literal_suffix(type), value < 0 ? Binds::kPrefix : Binds::kAtom};
}

Text Printer::constant(const ir::ExprNode& node) {
  if (node.type.is_bool()) return {node.bits() != 0 ? "true" : "false"};
  if (node.type == ir::kF16) return integer(ir::kU16, node.bits());
  if (!node.type.is_float()) return integer(node.type, node.bits());
  Text literal = real(node.type, node.bits());
  if (!style_.hides_constants &&
      (!style_.hides_zeros || ir::to_double(node.type, node.bits()) != 0))
    return literal;
  return hidden(node.type, literal);
}

// An integer must have 32 bits or more. The zero is added, since two exclusive ors would cancel.
Text Printer::hidden(Type type, const Text& value) {
  if (type.is_float()) return call(function("hide", type), {value, {kOpaqueZero}});
  const Text zero{kOpaqueZero};
  return infix(value, "+", type == ir::kU32 ? zero : cast(type, zero), Binds::kSum);
}

Text Printer::hidden(const Expr& expr) {
  const bool is_real = expr->is_constant() && expr->type.is_float();
  return hidden(expr->type, is_real ? real(expr->type, expr->bits()) : expression(expr));
}

Text Printer::unfoldable(const Expr& expr) {
  return !expr->type.is_float() || (style_.keeps_nans && inputs_->leave_open(expr))
             ? expression(expr)
             : hidden(expr);
}

std::vector<Text> Printer::packed_operands(const ir::ExprNode& node) {
  const bool folds = node.packed().is_float() && std::ranges::all_of(node.operands, is_known);
  std::vector<Text> arguments;
  arguments.reserve(node.operands.size());
  for (const Expr& value : node.operands)
    arguments.push_back(folds && arguments.empty() ? cast(value->type, hidden(value))
                                                   : expression(value));
  return arguments;
}

// llvmpipe takes the atomic's type from it. Even a loaded one may have been stored as a float.
Text Printer::atomic_operand(const Expr& value) {
  return style_.is_llvmpipe && !value->is_constant() ? hidden(value) : expression(value);
}

// A compiler derives integers that are no constants here, such as an id in a group of one row.
bool Printer::hides_float_from(const Expr& bits) const {
  return hides_made_floats_ && (style_.is_llvmpipe || !inputs_->decide(bits));
}

// Only fusion leaves a float operation on constants alone, and unfused the hardware computed it.
Text Printer::operand(const ir::ExprNode& node, size_t index) {
  const Expr& value = node.operands[index];
  // Rusticl's remainder of a negative number is wrong if it knows a power of two for the divisor.
  if (style_.is_llvmpipe && !style_.is_glsl && node.is(Op::kRem) && node.type == ir::kI64 &&
      index == 1)
    return hidden(value);
  if (!value->type.is_float()) return expression(value);
  const bool is_inexact = (node.is(Op::kDiv) || node.is(Op::kSqrt)) && style_.hides_division &&
                          (value->type == ir::kF32 || style_.is_glsl);
  // Mesa drops the absolute value of a root, which may be -0.
  const bool may_be_dropped = node.is(Op::kAbs) && style_.is_llvmpipe;
  if (is_inexact) return unfoldable(value);
  return may_be_dropped || (index == 0 && std::ranges::all_of(node.operands, is_known))
             ? hidden(value)
             : expression(value);
}

Text Printer::call_with_operands(absl::string_view name, const ir::ExprNode& node) {
  std::vector<Text> arguments;
  arguments.reserve(node.operands.size());
  for (size_t i = 0; i < node.operands.size(); ++i) arguments.push_back(operand(node, i));
  return call(function(name, node.operands[0]->type), arguments);
}

Text Printer::conversion(Type to, const Expr& value) {
  const Type from = value->type;
  if (value->kind == ExprKind::kPosition && to.is_integer() && to.size() >= 4)
    return position(value->position(), value->axis(), to);
  // Compilers fold these with their own idea of rounding, too.
  const Text text =
      from.size() >= 4 && from.is_float() && is_known(value) ? hidden(value) : expression(value);
  if (to.is_float() && (!from.is_float() || from == ir::kF16)) {
    const Text number = from == ir::kF16 ? call(function("from_f16", to), {text}) : cast(to, text);
    return hides_float_from(value) ? hidden(to, number) : number;
  }
  if (from.is_float() && (to.is_integer() || to == ir::kF16))
    return call(function(absl::StrCat("to_", ir::name_of(to)), from), {text});
  if (style_.is_llvmpipe && from.is_integer() && from.size() == 1 && to.size() > 1)
    return cast(to, hidden(ir::kI32, cast(ir::kI32, text)));
  return cast(to, text);
}

Text Printer::reinterpretation(Type to, const Expr& value) {
  const Type from = value->type;
  const Type bits = unsigned_like(to);
  Text text = from.is_pointer() ? pointer(value) : expression(value);
  if (from.is_float() && from != ir::kF16) {
    text = call(function("bits", from), {style_.is_llvmpipe ? hidden(from, text) : text});
  } else if (from != bits && from != ir::kF16) {
    text = cast(bits, text);
  }
  if (to == bits || to == ir::kF16) return text;
  if (!to.is_float()) return cast(to, text);
  text = call(function("from_bits", to), {text});
  return hides_float_from(value) ? hidden(to, text) : text;
}

bool Printer::needs_unsigned(const Expr& expr) {
  return !style_.is_glsl && expr->type.is_signed() &&
         (expr->is(Op::kAdd) || expr->is(Op::kSub) || expr->is(Op::kMul) || expr->is(Op::kNeg) ||
          expr->is(Op::kShl)) &&
         ranges_->may_wrap(expr);
}

// With `as_unsigned`, the text has the unsigned type. C converts the right operand by itself.
Text Printer::arithmetic(const Expr& expr, bool as_unsigned) {
  const auto side = [&](size_t index) {
    const Expr& value = expr->operands[index];
    if (!as_unsigned) return operand(*expr, index);
    if (needs_unsigned(value)) return arithmetic(value, true);
    if (index != 0) return expression(value);
    const Type type = unsigned_like(value->type);
    if (value->is_constant()) return integer(type, ir::wrap(type, value->bits()));
    if (value->kind != ExprKind::kConvert || value->operands[0]->type.is_float())
      return cast(type, expression(value));
    const Expr& source = value->operands[0];
    return source->type == type ? expression(source) : conversion(type, source);
  };
  if (expr->is(Op::kNeg)) return prefix("-", side(0));
  if (expr->is(Op::kMul)) return infix(side(0), "*", side(1), Binds::kProduct);
  if (expr->is(Op::kAdd) || expr->is(Op::kSub))
    return infix(side(0), expr->is(Op::kAdd) ? "+" : "-", side(1), Binds::kSum);

  const int width = expr->type.bits();
  const ir::Range range = range_of(expr->operands[1]);
  Text count = expression(expr->operands[1]);
  if (range.low < 0 || range.high >= width)
    count = infix(count, "&", integer(expr->type, width - 1), Binds::kBits);
  return infix(side(0), expr->is(Op::kShl) ? "<<" : ">>", count, Binds::kBits);
}

Text Printer::division(const Expr& expr) {
  if (!expr->type.is_float()) {
    const ir::Range divisor = range_of(expr->operands[1]);
    // GLSL leaves the remainder of a negative number undefined.
    const bool is_defined = (divisor.low > 0 || divisor.high < -1) &&
                            (!style_.is_glsl || expr->is(Op::kDiv) ||
                             (divisor.low > 0 && range_of(expr->operands[0]).low >= 0));
    if (!is_defined) return call_with_operands(ir::name_of(expr->op()), *expr);
  }
  return infix(operand(*expr, 0), expr->is(Op::kDiv) ? "/" : "%", operand(*expr, 1),
               Binds::kProduct);
}

Text Printer::extreme(const Expr& expr) {
  if (style_.compares_with_bounds && expr->type.is_float()) {
    for (const size_t bound : {1, 0}) {
      if (!is_same_for_all_threads(*kernel_, expr->operands[bound])) continue;
      return call(function(expr->is(Op::kMin) ? "at_most" : "at_least", expr->type),
                  {operand(*expr, 1 - bound), operand(*expr, bound)});
    }
  }
  // Only two zeros need more than C's fmin and fmax promise.
  const std::string name = ir::name_of(expr->op());
  const bool is_plain =
      expr->type.is_float() && std::ranges::any_of(expr->operands, is_plain_constant);
  return call_with_operands(is_plain ? "f" + name : name, *expr);
}

Text Printer::operation(const Expr& expr) {
  if (variant_of(ir::name_of(expr->op()), *expr)) return math(*expr);
  const bool is_logic = expr->operands[0]->type.is_bool();
  const auto with = [&](const char* symbol, Binds binds) {
    return infix(operand(*expr, 0), symbol, operand(*expr, 1), binds);
  };
  switch (expr->op()) {
    case Op::kNeg:
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kShl:
    case Op::kShr:
      return needs_unsigned(expr) ? cast(expr->type, arithmetic(expr, true))
                                  : arithmetic(expr, false);
    case Op::kDiv:
    case Op::kRem: return division(expr);
    case Op::kNot: return prefix(is_logic ? "!" : "~", operand(*expr, 0));
    case Op::kAnd: return is_logic ? with("&&", Binds::kLogic) : with("&", Binds::kBits);
    case Op::kOr: return is_logic ? with("||", Binds::kLogic) : with("|", Binds::kBits);
    case Op::kXor: return is_logic ? with("!=", Binds::kComparison) : with("^", Binds::kBits);
    case Op::kEq: return with("==", Binds::kComparison);
    case Op::kNe: return with("!=", Binds::kComparison);
    case Op::kLt: return with("<", Binds::kComparison);
    case Op::kLe: return with("<=", Binds::kComparison);
    case Op::kMin:
    case Op::kMax: return extreme(expr);
    case Op::kAbs:
    case Op::kMulHigh:
    case Op::kFma:
    case Op::kSqrt:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kTrunc:
    case Op::kRound:
    case Op::kRint:
    case Op::kCopySign:
    case Op::kPopCount:
    case Op::kLeadingZeros: break;
  }
  return call_with_operands(ir::name_of(expr->op()), *expr);
}

// The function for a variant that the language has. Only CUDA's flushing power is the fast one.
std::optional<std::string> Printer::variant_of(absl::string_view name,
                                               const ir::ExprNode& node) const {
  if (node.accuracy() == ir::Accuracy::kAccurate) return std::nullopt;
  std::string own = absl::StrCat(ir::name_of(node.accuracy()), "_", name);
  if (find(own, node.type) != nullptr) return own;
  const std::string fast = absl::StrCat(ir::name_of(ir::Accuracy::kApproximate), "_", name);
  const bool may_be_fast = node.accuracy() == ir::Accuracy::kFlushing && name != "pow";
  return may_be_fast && find(fast, node.type) != nullptr ? std::optional(fast) : std::nullopt;
}

Text Printer::math(const ir::ExprNode& node) {
  const char* name =
      node.kind == ExprKind::kMath ? ir::name_of(node.math()) : ir::name_of(node.op());
  std::vector<Text> arguments;
  arguments.reserve(node.operands.size());
  for (const Expr& value : node.operands) {
    // A division's reciprocal is what is approximate.
    const bool is_dividend =
        node.is(Op::kDiv) && arguments.empty() && value->is_constant() && style_.keeps_nans;
    arguments.push_back(is_dividend ? expression(value) : unfoldable(value));
  }
  return call(function(variant_of(name, node).value_or(name), node.type), arguments);
}

Text Printer::library_call(const ir::ExprNode& node) {
  const bool is_exact = node.text->starts_with("__");
  std::vector<Text> arguments;
  for (const Expr& value : std::span(node.operands).first(node.operands.size() - 1))
    arguments.push_back(is_exact && !is_known(value) ? expression(value) : unfoldable(value));
  return call(is_exact ? *node.text : default_function(*node.text, node.type), arguments);
}

Text Printer::expression(const Expr& expr) {
  if (expr->type.is_pointer()) return pointer(expr);
  const ir::Operands& operands = expr->operands;
  switch (expr->kind) {
    case ExprKind::kConstant: return constant(*expr);
    case ExprKind::kVariable: return {variables_[expr->variable()]};
    case ExprKind::kPosition: return position(expr->position(), expr->axis(), expr->type);
    case ExprKind::kConvert: return conversion(expr->type, operands[0]);
    case ExprKind::kBitcast: return reinterpretation(expr->type, operands[0]);
    case ExprKind::kOperation: return operation(expr);
    case ExprKind::kMath: return math(*expr);
    case ExprKind::kPacked: return packed(*expr);
    case ExprKind::kLibrary: return library_call(*expr);
    case ExprKind::kAssembly: return assembly(*expr);
    case ExprKind::kSelect:
    case ExprKind::kArray:  // These two are pointers.
    case ExprKind::kOffset: break;
  }
  return choice(expression(operands[0]), expression(operands[1]), expression(operands[2]));
}

}  // namespace sarek::backends::source
