// CUDA's SIMD intrinsics, which work on the bytes or halfwords that a word holds. Their names spell
// out what they do, as in __vaddss4 and __viaddmax_s16x2_relu.
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ir/frontend/builtins.h"

namespace sarek::ir::frontend {
namespace {

// Narrow ones are widened to i32, in which no result of two overflows.
Expr lane_of(const Expr& word, Type lane, int index) {
  const Expr bits =
      binary(Op::kShr, convert(kU32, word), constant(kU32, uint64_t{1} * index * lane.bits()));
  return convert(lane.size() < 4 ? kI32 : lane, convert(lane, bits));
}

template <typename Function>
Expr pack_lanes(Type lane, const Function& result_for) {
  Expr word = constant(kU32, 0);
  for (int index = 0; index < 4 / lane.size(); ++index) {
    const Expr bits = convert(kU32, convert(integer_type(lane.size(), false), result_for(index)));
    word = binary(Op::kOr, word,
                  binary(Op::kShl, bits, constant(kU32, uint64_t{1} * index * lane.bits())));
  }
  return word;
}

Expr lane_operation(absl::string_view stem, const Expr& a, const Expr& b) {
  static constexpr std::pair<const char*, Op> kOperations[] = {
      {"add", Op::kAdd}, {"sub", Op::kSub}, {"max", Op::kMax}, {"min", Op::kMin},
      {"eq", Op::kEq},   {"ne", Op::kNe},   {"lt", Op::kLt},   {"le", Op::kLe}};
  if (const auto op = find(kOperations, stem)) return binary(*op, a, b);
  if (stem == "gt" || stem == "ge") return binary(stem == "gt" ? Op::kLt : Op::kLe, b, a);
  if (stem == "abs" || stem == "neg") return unary(stem == "abs" ? Op::kAbs : Op::kNeg, a);
  if (stem == "absdiff" || stem == "sad") return unary(Op::kAbs, binary(Op::kSub, a, b));
  // Of the two averages, avg rounds away from zero and hadd down.
  const Expr sum = binary(Op::kAdd, a, b);
  const Expr up = stem == "avg" ? binary(Op::kLe, constant(kI32, 0), sum) : boolean(false);
  return binary(Op::kShr, binary(Op::kAdd, sum, convert(kI32, up)), constant(kI32, 1));
}

// [cmp|set] STEM [s|u|ss|us] LANES, where a second letter saturates.
std::optional<Expr> lower_video_function(absl::string_view name, const Operands& words) {
  const int lanes = absl::EndsWith(name, "2") ? 2 : 4;
  name.remove_suffix(1);
  const bool gives_mask = absl::ConsumePrefix(&name, "cmp");
  absl::ConsumePrefix(&name, "set");
  for (const absl::string_view stem : {"absdiff", "abs", "neg", "add", "sub", "max", "min", "avg",
                                       "hadd", "sad", "eq", "ne", "lt", "le", "gt", "ge"}) {
    if (!absl::ConsumePrefix(&name, stem)) continue;
    const Type lane = integer_type(4 / lanes, absl::StartsWith(name, "s") || words.size() == 1);
    const auto result_for = [&](int index) {
      const Expr value = convert(kI32, lane_operation(stem, lane_of(words[0], lane, index),
                                                      lane_of(words.back(), lane, index)));
      if (name.size() < 2) return gives_mask ? unary(Op::kNeg, value) : value;
      return clamped(value, constant(kI32, static_cast<Bits>(lane.min())),
                     constant(kI32, static_cast<Bits>(lane.max())));
    };
    if (stem != "sad") return pack_lanes(lane, result_for);
    Expr sum = result_for(0);
    for (int index = 1; index < lanes; ++index) sum = binary(Op::kAdd, sum, result_for(index));
    return sum;
  }
  return std::nullopt;
}

// [add|b] (min|max) [3] _TYPE [_relu]. With b, pointers learn which lanes of the first have won.
Expr lower_extreme(absl::string_view name, const Operands& words, Builder& builder) {
  const Type lane =
      integer_type(absl::StrContains(name, "16x2") ? 2 : 4, absl::StrContains(name, "_s"));
  const Op extreme = absl::StrContains(name, "max") ? Op::kMax : Op::kMin;
  return pack_lanes(lane, [&](int index) {
    const auto part = [&](size_t word) { return lane_of(words[word], lane, index); };
    Expr value = absl::StartsWith(name, "add")
                     ? lane_of(binary(Op::kAdd, part(0), part(1)), lane, 0)
                     : binary(extreme, part(0), part(1));
    if (absl::StartsWith(name, "b")) {
      const Expr has_won = convert(kU8, binary(Op::kEq, value, part(0)));
      builder.emit(Store{words[words.size() - 1 - index], has_won, {1}});
    } else if (words.size() == 3) {
      value = binary(extreme, value, part(2));
    }
    return absl::EndsWith(name, "_relu") ? binary(Op::kMax, value, constant(kI32, 0)) : value;
  });
}

}  // namespace

std::optional<Expr> lower_packed_builtin(const BuiltinCall& call, Builder& builder) {
  absl::string_view name = call.name;
  if (absl::ConsumePrefix(&name, "__vi")) return lower_extreme(name, call.arguments, builder);
  if (absl::ConsumePrefix(&name, "__v")) return lower_video_function(name, call.arguments);
  return std::nullopt;
}

}  // namespace sarek::ir::frontend
