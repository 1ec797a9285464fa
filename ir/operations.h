// The operations that expressions and atomics apply. docs/ir.md defines their results.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "ir/type.h"

namespace sarek::ir {

// Operations whose result the IR fixes to the bit. All operands of one have the same type.
enum class Op : uint8_t {
  kNeg,
  kNot,
  kAbs,
  kAdd,
  kSub,
  kMul,
  kMulHigh,
  kDiv,
  kRem,
  kAnd,
  kOr,
  kXor,
  kShl,
  kShr,
  kMin,
  kMax,
  kEq,
  kNe,
  kLt,
  kLe,
  kFma,
  kSqrt,
  kFloor,
  kCeil,
  kTrunc,
  kRound,
  kRint,
  kCopySign,
  kPopCount,
  kLeadingZeros,
};

// Functions whose last bits are the device's choice, so no pass may evaluate them.
// X(enumerator, name, arity)
#define SAREK_MATH_FUNCTIONS(X) \
  X(kExp, exp, 1)               \
  X(kExp2, exp2, 1)             \
  X(kExp10, exp10, 1)           \
  X(kExpm1, expm1, 1)           \
  X(kLog, log, 1)               \
  X(kLog2, log2, 1)             \
  X(kLog10, log10, 1)           \
  X(kLog1p, log1p, 1)           \
  X(kSin, sin, 1)               \
  X(kCos, cos, 1)               \
  X(kTan, tan, 1)               \
  X(kSinPi, sinpi, 1)           \
  X(kCosPi, cospi, 1)           \
  X(kAsin, asin, 1)             \
  X(kAcos, acos, 1)             \
  X(kAtan, atan, 1)             \
  X(kAtan2, atan2, 2)           \
  X(kSinh, sinh, 1)             \
  X(kCosh, cosh, 1)             \
  X(kTanh, tanh, 1)             \
  X(kAsinh, asinh, 1)           \
  X(kAcosh, acosh, 1)           \
  X(kAtanh, atanh, 1)           \
  X(kPow, pow, 2)               \
  X(kCbrt, cbrt, 1)             \
  X(kRsqrt, rsqrt, 1)           \
  X(kHypot, hypot, 2)           \
  X(kFmod, fmod, 2)             \
  X(kErf, erf, 1)               \
  X(kErfc, erfc, 1)             \
  X(kTgamma, tgamma, 1)         \
  X(kLgamma, lgamma, 1)

enum class Math : uint8_t {
#define SAREK_ENUMERATOR(enumerator, name, arity) enumerator,
  SAREK_MATH_FUNCTIONS(SAREK_ENUMERATOR)
#undef SAREK_ENUMERATOR
};

// What a math function, a float division or a square root may give up for speed. A device that has
// no such variant computes the accurate one.
enum class Accuracy : uint8_t {
  kAccurate,
  kApproximate,  // As __sinf or native_sin. A division is __fdividef, and so gives 0 beyond 2^126.
  kFlushing,     // As under --use_fast_math: it may also take denormals for zeros.
  kRelaxed,      // Of a division: within two ulp over the whole range.
};

enum class AtomicOp : uint8_t {
  kAdd,
  kSub,
  kMin,
  kMax,
  kAnd,
  kOr,
  kXor,
  kExchange,
  kCompareExchange,
  kIncrementWrap,  // old >= value ? 0 : old + 1
  kDecrementWrap,  // old == 0 || old > value ? value : old - 1
  // Gives the device's count of cycles. One without such a counter does kAdd, so time still passes.
  kClock,
  kAddHalves,  // To the one in a u16, or to each of the two in a u32. So is the next.
  kAddBfloats,
};

// The threads for which an atomic is indivisible, or a fence orders. kSystem adds the host and
// other devices. A wider scope always does for a narrower one. A fence of kThread binds only the
// compiler.
enum class Scope : uint8_t { kThread, kGroup, kDevice, kSystem };

// A warp is so many neighbours, in the order of their ids in the group, on every device.
inline constexpr uint32_t kWarpSize = 32;

enum class WarpOp : uint8_t {
  kLane,     // ()
  kActive,   // (): the lanes that run this statement together.
  kSync,     // (mask)
  kBallot,   // (mask, condition)
  kShuffle,  // (mask, value, lane, width), like those that follow.
  kShuffleUp,
  kShuffleDown,
  kShuffleXor,
  kMatch,      // (mask, value): the lanes of the mask that have this value.
  kReduceAdd,  // (mask, value), like those that follow.
  kReduceMin,
  kReduceMax,
  kReduceSignedMin,
  kReduceSignedMax,
  kReduceAnd,
  kReduceOr,
  kReduceXor,
};

// Where a thread stands in its launch, along one axis. kGlobalId is a u64, the others are u32.
enum class Position : uint8_t { kLocalId, kGroupId, kGroupSize, kGroupCount, kGlobalId };

int arity_of(Op op);
int arity_of(Math function);
int arity_of(WarpOp op);
bool accepts(Op op, Type operand);
bool accepts(AtomicOp op, Type operand);
constexpr bool is_comparison(Op op) { return op >= Op::kEq && op <= Op::kLe; }
constexpr bool is_packed(AtomicOp op) { return op >= AtomicOp::kAddHalves; }
constexpr bool is_shuffle(WarpOp op) { return op >= WarpOp::kShuffle && op <= WarpOp::kShuffleXor; }
// Each lane's result depends on the values of all lanes.
constexpr bool is_collective(WarpOp op) { return op >= WarpOp::kMatch; }

const char* name_of(Op op);
const char* name_of(Math function);
const char* name_of(Accuracy accuracy);
const char* name_of(AtomicOp op);
const char* name_of(Scope scope);
const char* name_of(WarpOp op);
const char* name_of(Position position);

std::optional<Op> op_named(absl::string_view name);
std::optional<Math> math_named(absl::string_view name);
std::optional<Accuracy> accuracy_named(absl::string_view name);
std::optional<AtomicOp> atomic_named(absl::string_view name);
std::optional<Scope> scope_named(absl::string_view name);
std::optional<WarpOp> warp_op_named(absl::string_view name);
std::optional<Position> position_named(absl::string_view name);

}  // namespace sarek::ir
