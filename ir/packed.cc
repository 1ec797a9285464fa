#include "ir/packed.h"

#include <algorithm>
#include <iterator>

namespace sarek::ir {
namespace {

constexpr unsigned bit_of(Packing packing) { return 1U << static_cast<int>(packing); }

constexpr unsigned kWholeBytes = bit_of(Packing::kSignedBytes) | bit_of(Packing::kBytes);
constexpr unsigned kWhole = kWholeBytes | bit_of(Packing::kSignedShorts) | bit_of(Packing::kShorts);
constexpr unsigned kHalfwordFloats = bit_of(Packing::kHalves) | bit_of(Packing::kBfloats);
constexpr unsigned kByteFloats = bit_of(Packing::kE4M3) | bit_of(Packing::kE5M2);

struct PackedRow {
  const char* name;
  int arity;
  unsigned packings;
};

// In the order of the enumerations.
constexpr PackedRow kPackedOps[] = {
    {"add", 2, kWhole | kHalfwordFloats},
    {"sub", 2, kWhole | kHalfwordFloats},
    {"mul", 2, kHalfwordFloats},
    {"fma", 3, kHalfwordFloats},
    {"min", 2, kWhole | kHalfwordFloats},
    {"max", 2, kWhole | kHalfwordFloats},
    {"eq", 2, kWhole | kHalfwordFloats},
    {"ne", 2, kWhole | kHalfwordFloats},
    {"lt", 2, kWhole | kHalfwordFloats},
    {"le", 2, kWhole | kHalfwordFloats},
    {"add_sat", 2, kWhole},
    {"sub_sat", 2, kWhole},
    {"abs_diff", 2, kWhole},
    {"average", 2, kWhole},
    {"floor_average", 2, bit_of(Packing::kBytes) | bit_of(Packing::kShorts)},
    {"sum_abs_diff", 2, kWhole},
    {"dot", 3, kWholeBytes},
    {"permute", 3, bit_of(Packing::kBytes)},
    {"narrow", 2, kHalfwordFloats | kByteFloats},
    {"widen", 1, kByteFloats},
};
static_assert(std::size(kPackedOps) == static_cast<size_t>(PackedOp::kWiden) + 1);

constexpr const char* kPackings[] = {"i8", "u8", "i16", "u16", "f16", "bf16", "e4m3", "e5m2"};
static_assert(std::size(kPackings) == static_cast<size_t>(Packing::kE5M2) + 1);

}  // namespace

bool Packed::accepts(Type operand) const {
  if ((kPackedOps[static_cast<int>(op)].packings & bit_of(packing)) == 0) return false;
  if (op == PackedOp::kNarrow) return operand == kF32;
  if (op == PackedOp::kWiden) return operand == kU16;
  return operand == kU32 || (operand == kU16 && is_float());
}

Type Packed::result_for(Type operand) const {
  if (op == PackedOp::kNarrow) return bits() == 8 ? kU16 : kU32;
  return op == PackedOp::kWiden ? kU32 : operand;
}

int Packed::arity() const { return kPackedOps[static_cast<int>(op)].arity; }

const char* name_of(PackedOp op) { return kPackedOps[static_cast<int>(op)].name; }
const char* name_of(Packing packing) { return kPackings[static_cast<int>(packing)]; }

std::optional<PackedOp> packed_op_named(absl::string_view name) {
  const PackedRow* row = std::ranges::find(kPackedOps, name, &PackedRow::name);
  if (row == std::end(kPackedOps)) return std::nullopt;
  return static_cast<PackedOp>(row - std::begin(kPackedOps));
}

std::optional<Packing> packing_named(absl::string_view name) {
  const auto* row = std::ranges::find(kPackings, name);
  if (row == std::end(kPackings)) return std::nullopt;
  return static_cast<Packing>(row - std::begin(kPackings));
}

}  // namespace sarek::ir
