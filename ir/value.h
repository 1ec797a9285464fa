// What the IR's operations compute. The interpreter, constant folding and the provers share it.
#pragma once

#include <cstdint>

#include "ir/operations.h"
#include "ir/type.h"

namespace sarek::ir {

// A value of any type: an integer extended to 64 bits by its signedness, or a float's encoding.
using Bits = uint64_t;

// The value of `type` whose low bits are those of `raw`.
constexpr Bits wrap(Type type, uint64_t raw) {
  const int unused = 64 - type.bits();
  raw <<= unused;
  return type.is_signed() ? static_cast<Bits>(static_cast<int64_t>(raw) >> unused) : raw >> unused;
}

constexpr Wide to_integer(Type type, Bits bits) {
  return type.is_signed() ? Wide{static_cast<int64_t>(bits)} : Wide{bits};
}

// Exact for every float type.
double to_double(Type type, Bits bits);
// Rounds to nearest, ties to even.
Bits from_double(Type type, double value);

Bits evaluate(Op op, Type operand_type, Bits a, Bits b = 0, Bits c = 0);
Bits evaluate_conversion(Type from, Type to, Bits value);
// The value that an atomic leaves in memory, unless it is a packed one.
Bits evaluate_atomic(AtomicOp op, Type type, Bits old, Bits value, Bits expected);

}  // namespace sarek::ir
