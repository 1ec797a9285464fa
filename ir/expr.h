// Expressions. They are immutable, touch no memory and are defined for all operands, so a pass may
// share, move or speculate any of them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/inlined_vector.h"
#include "ir/operations.h"
#include "ir/packed.h"
#include "ir/type.h"
#include "ir/value.h"

namespace sarek::ir {

using VarId = uint32_t;    // Indexes Kernel::variables.
using ArrayId = uint32_t;  // Indexes Kernel::arrays.

enum class ExprKind : uint8_t {
  kConstant,
  kVariable,
  kPosition,
  kArray,    // The address of a shared or private array.
  kOffset,   // operands[0] + operands[1] * scale bytes. The index is widened before it is scaled.
  kConvert,  // To the nearest value of another type, or to a generic pointer.
  kBitcast,
  kSelect,  // operands[0] ? operands[1] : operands[2]
  kOperation,
  kMath,
  kPacked,
  kLibrary,   // A call of ir/library_calls.h. The last operand is its portable value.
  kAssembly,  // PTX that computes %0 from the operands, %1 onwards, and from nothing else.
};

struct ExprNode;
using Expr = std::shared_ptr<const ExprNode>;
using Operands = absl::InlinedVector<Expr, 3>;

struct ExprNode {
  ExprKind kind;
  Type type;
  uint64_t payload;  // Read it through the accessor for the node's kind.
  Operands operands;
  int depth;
  std::shared_ptr<const std::string> text = nullptr;  // The PTX, or the function's name.

  Bits bits() const { return payload; }
  VarId variable() const { return static_cast<VarId>(payload); }
  Position position() const { return static_cast<Position>(payload & 0xff); }
  int axis() const { return static_cast<int>(payload >> 8 & 0xff); }
  // Of a global id: a launch's global offset is to be added. Only with_global_offset() cares.
  bool takes_offset() const { return (payload >> 16) != 0; }
  ArrayId array() const { return static_cast<ArrayId>(payload); }
  int64_t scale() const { return static_cast<int64_t>(payload); }
  Op op() const { return static_cast<Op>(payload & 0xff); }
  Math math() const { return static_cast<Math>(payload & 0xff); }
  // Of a math function or an operation.
  Accuracy accuracy() const { return static_cast<Accuracy>(payload >> 8); }
  Packed packed() const {
    return {static_cast<PackedOp>(payload & 0xff), static_cast<Packing>(payload >> 8)};
  }

  bool is(Op other) const { return kind == ExprKind::kOperation && op() == other; }
  bool is(Position other) const { return kind == ExprKind::kPosition && position() == other; }
  bool is_constant() const { return kind == ExprKind::kConstant; }
  // Differs between the threads of one group.
  bool is_thread_id() const { return is(Position::kLocalId) || is(Position::kGlobalId); }
};

// These build exactly the node that they name, and leave checking to the verifier.
Expr constant(Type type, uint64_t bits);
inline Expr word(uint32_t value) { return constant(kU32, value); }
Expr float_constant(Type type, double value);
Expr boolean(bool value);
Expr variable(Type type, VarId id);
Expr position(Position which, int axis);
Expr offset_global_id(int axis);
Expr array_address(AddressSpace space, ArrayId id);
Expr offset(Expr base, Expr index, int64_t scale);
Expr select(Expr condition, Expr if_true, Expr if_false);
Expr operation(Op op, Operands operands, Accuracy accuracy = Accuracy::kAccurate);
Expr math(Math function, Operands operands, Accuracy accuracy = Accuracy::kAccurate);
Expr packed(Packed which, Operands operands);
Expr library_call(std::string name, Operands arguments, Expr portable);
Expr assembly(Type type, std::string text, Operands operands);
Expr with_operands(const ExprNode& node, Operands operands);

// These two return `value` itself when it has the type already.
Expr convert(Type type, Expr value);
Expr bitcast(Type type, Expr value);

inline Expr unary(Op op, Expr a) { return operation(op, {std::move(a)}); }
inline Expr binary(Op op, Expr a, Expr b) { return operation(op, {std::move(a), std::move(b)}); }

bool equal(const Expr& a, const Expr& b);

// The pointer that `address` is derived from by offsets and conversions.
const Expr& root_of(const Expr& address);

// How far `address` lies from its root, as an i64 count of `unit` bytes, rounded down. `unit` is a
// power of two.
Expr distance_from_root(const Expr& address, int64_t unit);

}  // namespace sarek::ir
