// CUDA's SIMD intrinsics, which work on the bytes or halfwords that a word holds. Their names spell
// out what they do, as in __vaddss4 and __viaddmax_s16x2_relu.
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ir/frontend/builtins.h"

namespace sarek::ir::frontend {
namespace {

constexpr Packing integer_packing(int count, bool is_signed) {
  if (count == 4) return is_signed ? Packing::kSignedBytes : Packing::kBytes;
  return is_signed ? Packing::kSignedShorts : Packing::kShorts;
}

Expr video_operation(absl::string_view stem, Packing packing, bool saturates,
                     const Operands& words) {
  static constexpr std::pair<const char*, PackedOp> kOtherNames[] = {
      {"absdiff", PackedOp::kAbsDiff},
      {"avg", PackedOp::kAverage},
      {"hadd", PackedOp::kFloorAverage},
      {"sad", PackedOp::kSumAbsDiff}};
  const auto apply = [&](PackedOp op, const Expr& a, const Expr& b) {
    return packed({op, packing}, {a, b});
  };
  const Expr& a = words.front();
  const Expr& b = words.back();
  const PackedOp minus = saturates ? PackedOp::kSaturatingSub : PackedOp::kSub;
  if (stem == "add" && saturates) return apply(PackedOp::kSaturatingAdd, a, b);
  if (stem == "sub") return apply(minus, a, b);
  if (stem == "neg") return apply(minus, word(0), a);
  if (stem == "abs")
    return saturates ? apply(PackedOp::kMax, a, apply(minus, word(0), a))
                     : apply(PackedOp::kAbsDiff, a, word(0));
  if (stem == "gt" || stem == "ge")
    return apply(stem == "gt" ? PackedOp::kLt : PackedOp::kLe, b, a);
  const std::optional<PackedOp> op = find(kOtherNames, stem);
  return apply(op ? *op : packed_op_named(stem).value_or(PackedOp::kAdd), a, b);
}

// [cmp|set] STEM [s|u|ss|us] COUNT, where a second letter saturates.
std::optional<Expr> lower_video_function(absl::string_view name, const Operands& words) {
  const int count = absl::EndsWith(name, "2") ? 2 : 4;
  name.remove_suffix(1);
  absl::ConsumePrefix(&name, "cmp");
  const bool gives_ones = absl::ConsumePrefix(&name, "set");
  for (const absl::string_view stem : {"absdiff", "abs", "neg", "add", "sub", "max", "min", "avg",
                                       "hadd", "sad", "eq", "ne", "lt", "le", "gt", "ge"}) {
    if (!absl::ConsumePrefix(&name, stem)) continue;
    const Packing packing =
        integer_packing(count, absl::StartsWith(name, "s") || words.size() == 1);
    const Expr result = video_operation(stem, packing, name.size() == 2, words);
    return gives_ones ? binary(Op::kAnd, result, word(count == 2 ? 0x00010001 : 0x01010101))
                      : result;
  }
  return std::nullopt;
}

// [add|b] (min|max) [3] _TYPE [_relu]. With b, pointers learn which numbers of the first have won.
Expr lower_extreme(absl::string_view name, const Operands& words, Builder& builder) {
  const bool is_pair = absl::StrContains(name, "16x2");
  const auto apply = [&](Op op, const Expr& a, const Expr& b) {
    if (!is_pair) return binary(op, a, b);
    return packed({op == Op::kAdd   ? PackedOp::kAdd
                   : op == Op::kMin ? PackedOp::kMin
                                    : PackedOp::kMax,
                   integer_packing(2, absl::StrContains(name, "_s"))},
                  {a, b});
  };
  const Op extreme = absl::StrContains(name, "max") ? Op::kMax : Op::kMin;
  Expr value =
      builder.hold(apply(absl::StartsWith(name, "add") ? Op::kAdd : extreme, words[0], words[1]));
  if (absl::StartsWith(name, "b")) {
    const Expr changed = convert(kU32, binary(Op::kXor, value, words[0]));
    for (size_t index = 0; index < (is_pair ? 2 : 1); ++index) {
      const Expr own = binary(Op::kAnd, changed, word(is_pair ? 0xffffU << (16 * index) : ~0U));
      builder.emit(
          Store{words[words.size() - 1 - index], convert(kU8, binary(Op::kEq, own, word(0))), {1}});
    }
  } else if (words.size() == 3) {
    value = apply(extreme, value, words[2]);
  }
  return absl::EndsWith(name, "_relu") ? apply(Op::kMax, value, constant(value->type, 0)) : value;
}

// OP_PACKING
std::optional<Expr> lower_named_operation(absl::string_view name, const Operands& operands) {
  const size_t last = name.rfind('_');
  const std::optional<PackedOp> op = packed_op_named(name.substr(0, last));
  const std::optional<Packing> packing = packing_named(name.substr(last + 1));
  if (!op || !packing) return std::nullopt;
  return packed({*op, *packing}, operands);
}

}  // namespace

std::optional<Expr> lower_packed_builtin(const BuiltinCall& call, Builder& builder) {
  absl::string_view name = call.name;
  const Operands& words = call.arguments;
  if (name == "__byte_perm") return packed({PackedOp::kPermute, Packing::kBytes}, words);
  if (name == "__dp4a")
    return packed({PackedOp::kDot, integer_packing(4, call.result.is_signed())},
                  {convert(kU32, words[0]), convert(kU32, words[1]), convert(kU32, words[2])});
  if (absl::ConsumePrefix(&name, "__sarek_packed_")) return lower_named_operation(name, words);
  if (absl::ConsumePrefix(&name, "__vi")) return lower_extreme(name, words, builder);
  if (absl::ConsumePrefix(&name, "__v")) return lower_video_function(name, words);
  return std::nullopt;
}

}  // namespace sarek::ir::frontend
