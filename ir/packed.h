// Operations on the narrow numbers that an integer holds, the first in its lowest bits. GPUs have
// instructions for many of them. ir/passes/expand_packed.h defines each in terms of the others.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "ir/type.h"

namespace sarek::ir {

// What those numbers are.
enum class Packing : uint8_t {
  kSignedBytes,
  kBytes,
  kSignedShorts,
  kShorts,
  kHalves,
  kBfloats,
  kE4M3,
  kE5M2
};

enum class PackedOp : uint8_t {
  // These work number by number on u32s. On f16 and bf16 they round once, and also take the single
  // numbers in u16s. A comparison gives all ones where it holds.
  kAdd,
  kSub,
  kMul,
  kFma,
  kMin,
  kMax,
  kEq,
  kNe,
  kLt,
  kLe,
  kSaturatingAdd,
  kSaturatingSub,
  kAbsDiff,
  kAverage,       // Rounds away from zero.
  kFloorAverage,  // Rounds down.

  kSumAbsDiff,  // (a, b): the sum of kAbsDiff's numbers.
  kDot,         // (a, b, c): c plus the products of the bytes of a and b.
  kPermute,     // (a, b, picks): for each of four nibbles, that one of the eight bytes, modulo 8.
  kNarrow,      // Two f32s to a pair: a u32, or a u16 of fp8s, which stay finite.
  kWiden,       // Such a u16 to a pair of f16s.
};

struct Packed {
  PackedOp op;
  Packing packing;

  // Whether the operation exists for the packing, and takes operands of this type.
  bool accepts(Type operand) const;
  Type result_for(Type operand) const;
  int arity() const;

  bool is_float() const { return packing >= Packing::kHalves; }
  bool is_signed() const {
    return packing == Packing::kSignedBytes || packing == Packing::kSignedShorts;
  }
  int bits() const {
    return packing >= Packing::kSignedShorts && packing <= Packing::kBfloats ? 16 : 8;
  }

  friend bool operator==(Packed, Packed) = default;
};

const char* name_of(PackedOp op);
const char* name_of(Packing packing);
std::optional<PackedOp> packed_op_named(absl::string_view name);
std::optional<Packing> packing_named(absl::string_view name);

}  // namespace sarek::ir
