// The built-ins that take a vector as a whole. All others apply to each component.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ir/frontend/builtins.h"

namespace sarek::ir::frontend {
namespace {

using Components = std::optional<Operands>;

Expr top_bit_of(const Expr& value) {
  const Type sign = integer_type(value->type.size(), true);
  return binary(Op::kLt, convert(sign, value), constant(sign, 0));
}

// vloadN, vload_halfN, vloada_halfN, and the stores with their roundings.
Components lower_vector_access(const VectorCall& call, Builder& builder) {
  absl::string_view name = call.name;
  const bool stores = absl::ConsumePrefix(&name, "vstore");
  if (!stores && !absl::ConsumePrefix(&name, "vload")) return std::nullopt;
  const size_t count = stores ? call.arguments[0].size() : call.count;
  const Type type = absl::StrContains(name, "_half") ? kF16
                    : stores                         ? call.arguments[0][0]->type
                                                     : call.result;
  const int64_t step = count == 3 && absl::StartsWith(name, "a_") ? 4 : count;
  const Expr first =
      offset(call.arguments.back()[0], call.arguments[stores ? 1 : 0][0], step * type.size());
  const MemoryAttributes aligned{static_cast<uint32_t>(type.size())};
  Operands loaded;
  for (size_t i = 0; i < count; ++i) {
    const Expr address = offset(first, constant(kI32, i), type.size());
    if (!stores) {
      loaded.push_back(convert(call.result, builder.load(type, address, aligned)));
    } else {
      const Expr& value = call.arguments[0][i];
      builder.emit(
          Store{address, type.is_float() ? rounded(type, value, name, builder) : value, aligned});
    }
  }
  return loaded;
}

Expr dot_product(const Operands& a, const Operands& b, const Builder& builder) {
  Expr sum = binary(Op::kMul, a[0], b[0]);
  for (size_t i = 1; i < a.size(); ++i) sum = builder.multiply_add(a[i], b[i], sum);
  return sum;
}

Expr largest_part(const Operands& vector, Builder& builder) {
  Expr largest = unary(Op::kAbs, vector[0]);
  for (size_t i = 1; i < vector.size(); ++i)
    largest = binary(Op::kMax, largest, unary(Op::kAbs, vector[i]));
  return builder.hold(largest);
}

// The power of two that keeps a vector's squares in range. It shrinks no more than it must, since
// the small parts of a unit vector would underflow.
Expr scale_for(const Expr& largest) {
  const auto number = [&](double narrow, double wide) {
    return float_constant(largest->type, largest->type == kF32 ? narrow : wide);
  };
  return select(binary(Op::kLt, number(0x1p62, 0x1p510), largest), number(0x1p-66, 0x1p-514),
                select(binary(Op::kLt, largest, number(0x1p-50, 0x1p-480)), number(0x1p90, 0x1p600),
                       number(1, 1)));
}

// Returns the factor.
Expr rescale(Operands& vector, Builder& builder) {
  Expr factor = builder.hold(scale_for(largest_part(vector, builder)));
  for (Expr& part : vector) part = builder.hold(binary(Op::kMul, part, factor));
  return factor;
}

// As rescale(), but infinite parts become 1, and beside those all others 0.
void rescale_direction(Operands& vector, Builder& builder) {
  const Expr largest = largest_part(vector, builder);
  const Expr factor = builder.hold(
      select(is_infinite(largest), float_constant(largest->type, 0), scale_for(largest)));
  for (Expr& part : vector) {
    part = builder.hold(select(is_infinite(part),
                               binary(Op::kCopySign, float_constant(part->type, 1), part),
                               binary(Op::kMul, part, factor)));
  }
}

Components lower_geometry(const VectorCall& call, Builder& builder) {
  absl::string_view name = call.name;
  const bool is_fast = absl::ConsumePrefix(&name, "fast_");
  if (name != "dot" && name != "cross" && name != "length" && name != "distance" &&
      name != "normalize")
    return std::nullopt;
  Operands a = call.arguments[0];
  Operands b = call.arguments.back();
  const Type type = call.result == kF16 ? kF32 : call.result;
  for (size_t i = 0; i < a.size(); ++i) {
    b[i] = convert(type, b[i]);
    a[i] = name == "distance" ? builder.hold(binary(Op::kSub, convert(type, a[i]), b[i]))
                              : convert(type, a[i]);
  }
  if (name == "dot") return Operands{dot_product(a, b, builder)};
  if (name == "cross") {
    Operands product(a.size(), constant(type, 0));
    for (const int i : {0, 1, 2})
      product[i] =
          builder.multiply_add(a[(i + 1) % 3], b[(i + 2) % 3],
                               unary(Op::kNeg, binary(Op::kMul, a[(i + 2) % 3], b[(i + 1) % 3])));
    return product;
  }
  const Expr factor = is_fast || name == "normalize" ? nullptr : rescale(a, builder);
  if (!is_fast && name == "normalize") rescale_direction(a, builder);
  const Expr length = builder.hold(unary(Op::kSqrt, dot_product(a, a, builder)));
  if (name != "normalize") return Operands{is_fast ? length : binary(Op::kDiv, length, factor)};
  for (Expr& part : a)
    part = select(binary(Op::kEq, length, constant(type, 0)), part, binary(Op::kDiv, part, length));
  return a;
}

// cl_khr_integer_dot_product: dot and dot_acc_sat, of vectors, or of words as in
// dot_4x8packed_su_int.
Components lower_integer_dot(const VectorCall& call, Builder& builder) {
  if (!absl::StartsWith(call.name, "dot") || !call.result.is_integer()) return std::nullopt;
  const size_t signs = call.name.find("packed_");
  std::array<Expr, 2> words;
  std::array<bool, 2> is_signed{};
  for (const size_t side : {0, 1}) {
    const Operands& parts = call.arguments[side];
    is_signed[side] = signs != std::string::npos ? call.name[signs + 7 + side] == 's'
                                                 : parts[0]->type.is_signed();
    words[side] = parts.size() == 1 ? parts[0] : word(0);
    for (size_t i = 0; parts.size() != 1 && i < parts.size(); ++i)
      words[side] = binary(Op::kOr, words[side],
                           binary(Op::kShl, convert(kU32, convert(kU8, parts[i])), word(8 * i)));
    words[side] = builder.hold(words[side]);
  }
  const auto dot = [](Packing packing, const Expr& a, const Expr& b) {
    return packed({PackedOp::kDot, packing}, {a, b, word(0)});
  };
  Expr sum = dot(is_signed[0] ? Packing::kSignedBytes : Packing::kBytes, words[0], words[1]);
  if (is_signed[0] != is_signed[1]) {
    // A signed byte is the unsigned one, less twice its top bit.
    const Expr tops =
        dot(Packing::kBytes, binary(Op::kAnd, words[is_signed[0] ? 0 : 1], word(0x80808080)),
            words[is_signed[0] ? 1 : 0]);
    sum =
        binary(Op::kSub, dot(Packing::kBytes, words[0], words[1]), binary(Op::kShl, tops, word(1)));
  }
  const Type type = call.result;
  sum = builder.hold(convert(type, sum));
  if (call.arguments.size() == 2) return Operands{sum};
  // The accumulator goes no further than leaves room for the sum.
  const Expr zero = constant(type, 0);
  const Expr lowest =
      binary(Op::kSub, constant(type, static_cast<Bits>(type.min())), binary(Op::kMin, sum, zero));
  const Expr highest =
      binary(Op::kSub, constant(type, static_cast<Bits>(type.max())), binary(Op::kMax, sum, zero));
  return Operands{binary(Op::kAdd, clamped(call.arguments[2][0], lowest, highest), sum)};
}

Components lower_selection(const VectorCall& call) {
  const bool is_any = call.name == "any";
  if (is_any || call.name == "all") {
    Expr truth = boolean(!is_any);
    for (const Expr& part : call.arguments[0])
      truth = binary(is_any ? Op::kOr : Op::kAnd, truth, top_bit_of(part));
    return Operands{truth};
  }
  if (call.name != "shuffle" && call.name != "shuffle2") return std::nullopt;
  Operands sources = call.arguments[0];
  if (call.name == "shuffle2")
    sources.insert(sources.end(), call.arguments[1].begin(), call.arguments[1].end());
  Operands chosen;
  for (const Expr& mask : call.arguments.back()) {
    const Expr index = binary(Op::kAnd, convert(kU32, mask), constant(kU32, sources.size() - 1));
    Expr& part = chosen.emplace_back(sources[0]);
    for (size_t i = 1; i < sources.size(); ++i)
      part = select(binary(Op::kEq, index, constant(kU32, i)), sources[i], part);
  }
  return chosen;
}

// The group's threads share the work, and wait_group_events is a barrier.
Components lower_group_copy(const VectorCall& call, Builder& builder) {
  if (call.name == "prefetch") return Operands();
  absl::string_view name = call.name;
  if (!absl::ConsumePrefix(&name, "async_work_group_") || !call.pointee) return std::nullopt;
  const Type type = *call.pointee;
  Expr threads = constant(kU64, 1);
  for (const int axis : {0, 1, 2})
    threads = binary(Op::kMul, threads, convert(kU64, position(Position::kGroupSize, axis)));
  const Expr index = builder.hold(
      convert(kU64, *lower_thread_builtin({"get_local_linear_id", {}, kU64}, builder)), "index");
  Body step = builder.collect([&] {
    const Expr spread = name == "copy" ? index : binary(Op::kMul, index, call.arguments[3][0]);
    const auto element = [&](size_t argument, bool is_global, int64_t part) {
      return offset(
          offset(call.arguments[argument][0], is_global ? spread : index, call.pointee_bytes),
          constant(kI32, part), type.size());
    };
    const MemoryAttributes aligned{static_cast<uint32_t>(type.size())};
    for (int64_t part = 0; part < call.pointee_bytes / type.size(); ++part) {
      const Expr value = builder.load(type, element(1, call.points_to_shared, part), aligned);
      builder.emit(Store{element(0, !call.points_to_shared, part), value, aligned});
    }
    builder.emit(Assign{index->variable(), binary(Op::kAdd, index, threads)});
  });
  builder.emit(While{binary(Op::kLt, index, call.arguments[2][0]), std::move(step)});
  return Operands{constant(kU64, 0)};
}

// A sub-group's lanes fit the first word of a ballot, which is all that the library sees.
Components lower_ballot(const VectorCall& call, Library library) {
  const bool is_mask =
      absl::StartsWith(call.name, "get_sub_group_") && absl::EndsWith(call.name, "_mask");
  if (!is_mask &&
      !(absl::StartsWith(call.name, "sub_group_") && absl::StrContains(call.name, "ballot")))
    return std::nullopt;
  Operands words;
  for (const Operands& argument : call.arguments) words.push_back(argument.front());
  const std::optional<Expr> first = library(call.name, words);
  if (!first) return std::nullopt;
  Operands result = {*first};
  result.resize(call.count, word(0));
  return result;
}

// The reductions and scans over some lanes of a sub-group, or of a narrow type. The library has one
// function for them all, which takes the numbers of the operation and of the lanes.
Components lower_sub_group_fold(const VectorCall& call, Library library) {
  static constexpr std::array kLanes = {"reduce_", "scan_inclusive_", "scan_exclusive_",
                                        "clustered_reduce_"};
  static constexpr std::array kOperations = {"add", "mul", "min", "max", "and", "or", "xor"};
  absl::string_view name = call.name;
  if (!absl::ConsumePrefix(&name, "sub_group_")) return std::nullopt;
  const bool is_partial =
      absl::ConsumePrefix(&name, "non_uniform_") || absl::StartsWith(name, "clustered_");
  const auto* lanes = std::ranges::find_if(
      kLanes, [&](const char* prefix) { return absl::ConsumePrefix(&name, prefix); });
  if (lanes == kLanes.end() || (!is_partial && (call.result.is_float() || call.result.size() >= 4)))
    return std::nullopt;
  Expr value = call.arguments[0][0];
  const bool is_logical = absl::ConsumePrefix(&name, "logical_");
  if (is_logical) value = convert(kI32, binary(Op::kNe, value, constant(kI32, 0)));
  const auto* operation = std::ranges::find(kOperations, name);
  const std::optional<Expr> result =
      library("fold", {value, word(operation - kOperations.begin()), word(lanes - kLanes.begin()),
                       call.arguments.size() > 1 ? call.arguments[1][0] : word(0)});
  if (!result) return std::nullopt;
  return Operands{is_logical ? binary(Op::kAnd, *result, constant(kI32, 1)) : *result};
}

Components lower_by_component(const VectorCall& call, Builder& builder, Library library) {
  const bool is_vector = call.count > 1;
  const bool is_test = absl::StartsWith(call.name, "is") || call.name == "signbit";
  Operands results;
  for (size_t i = 0; i < std::max<size_t>(1, call.count); ++i) {
    BuiltinCall one{call.name, {}, call.result, call.fast_math};
    for (const Operands& argument : call.arguments) {
      Expr part = argument[argument.size() == 1 ? 0 : i];
      if (part->type.is_pointer() && i != 0 && call.pointee)
        part = offset(part, constant(kI32, i), call.pointee->size());
      one.arguments.push_back(std::move(part));
    }
    if (is_vector && call.name == "select") one.arguments[2] = top_bit_of(one.arguments[2]);
    std::optional<Expr> result = lower_thread_builtin(one, builder);
    if (!result) result = lower_numeric_builtin(one, builder, library);
    if (!result) return std::nullopt;
    if (call.count == 0) break;
    results.push_back(is_vector && is_test ? unary(Op::kNeg, convert(call.result, *result))
                                           : *result);
  }
  return results;
}

}  // namespace

std::optional<Operands> lower_builtin(const VectorCall& call, Builder& builder, Library library) {
  Components result = lower_vector_access(call, builder);
  if (!result) result = lower_image_builtin(call, builder);
  if (!result) result = lower_integer_dot(call, builder);
  if (!result) result = lower_geometry(call, builder);
  if (!result) result = lower_selection(call);
  if (!result) result = lower_group_copy(call, builder);
  if (!result) result = lower_ballot(call, library);
  if (!result) result = lower_sub_group_fold(call, library);
  if (!result) result = lower_by_component(call, builder, library);
  if (!result) return std::nullopt;
  for (Expr& part : *result) part = convert(call.result, part);
  return result;
}

}  // namespace sarek::ir::frontend
