#include "ir/operations.h"

#include <cstddef>
#include <iterator>

namespace sarek::ir {
namespace {

enum Accepted : uint8_t { kBools = 1, kIntegers = 2, kFloats = 4, kPointers = 8 };
constexpr int kNumbers = kIntegers | kFloats;

struct Row {
  const char* name;
  int arity = 0;
  int operands = 0;
};

// Each table is in the order of its enumeration.
constexpr Row kOps[] = {
    {"neg", 1, kNumbers},
    {"not", 1, kBools | kIntegers},
    {"abs", 1, kNumbers},
    {"add", 2, kNumbers},
    {"sub", 2, kNumbers},
    {"mul", 2, kNumbers},
    {"mul_high", 2, kIntegers},
    {"div", 2, kNumbers},
    {"rem", 2, kIntegers},
    {"and", 2, kBools | kIntegers},
    {"or", 2, kBools | kIntegers},
    {"xor", 2, kBools | kIntegers},
    {"shl", 2, kIntegers},
    {"shr", 2, kIntegers},
    {"min", 2, kNumbers},
    {"max", 2, kNumbers},
    {"eq", 2, kBools | kNumbers | kPointers},
    {"ne", 2, kBools | kNumbers | kPointers},
    {"lt", 2, kNumbers | kPointers},
    {"le", 2, kNumbers | kPointers},
    {"fma", 3, kFloats},
    {"sqrt", 1, kFloats},
    {"floor", 1, kFloats},
    {"ceil", 1, kFloats},
    {"trunc", 1, kFloats},
    {"round", 1, kFloats},
    {"rint", 1, kFloats},
    {"copysign", 2, kFloats},
    {"popcount", 1, kIntegers},
    {"leading_zeros", 1, kIntegers},
};
static_assert(std::size(kOps) == static_cast<size_t>(Op::kLeadingZeros) + 1);

constexpr Row kMath[] = {
#define SAREK_ROW(enumerator, name, arity) {#name, arity},
    SAREK_MATH_FUNCTIONS(SAREK_ROW)
#undef SAREK_ROW
};

constexpr Row kAccuracies[] = {{"accurate"}, {"approx"}, {"flushing"}, {"relaxed"}};
static_assert(std::size(kAccuracies) == static_cast<size_t>(Accuracy::kRelaxed) + 1);

constexpr Row kAtomics[] = {
    {"add"},
    {"sub"},
    {"min"},
    {"max"},
    {"and"},
    {"or"},
    {"xor"},
    {"exchange"},
    {"compare_exchange"},
    {"increment_wrap"},
    {"decrement_wrap"},
    {"clock"},
    {"add_f16"},
    {"add_bf16"},
};
static_assert(std::size(kAtomics) == static_cast<size_t>(AtomicOp::kAddBfloats) + 1);

constexpr Row kScopes[] = {{"thread"}, {"group"}, {"device"}, {"system"}};
static_assert(std::size(kScopes) == static_cast<size_t>(Scope::kSystem) + 1);

constexpr Row kWarpOps[] = {{"lane"},
                            {"active"},
                            {"sync", 1},
                            {"ballot", 2},
                            {"shuffle", 4},
                            {"shuffle_up", 4},
                            {"shuffle_down", 4},
                            {"shuffle_xor", 4},
                            {"match", 2},
                            {"reduce_add", 2},
                            {"reduce_min", 2},
                            {"reduce_max", 2},
                            {"reduce_signed_min", 2},
                            {"reduce_signed_max", 2},
                            {"reduce_and", 2},
                            {"reduce_or", 2},
                            {"reduce_xor", 2}};
static_assert(std::size(kWarpOps) == static_cast<size_t>(WarpOp::kReduceXor) + 1);

constexpr Row kPositions[] = {
    {"local_id"}, {"group_id"}, {"group_size"}, {"group_count"}, {"global_id"}};
static_assert(std::size(kPositions) == static_cast<size_t>(Position::kGlobalId) + 1);

template <typename Enum, size_t kCount>
std::optional<Enum> find(const Row (&table)[kCount], absl::string_view name) {
  for (size_t i = 0; i < kCount; ++i) {
    if (table[i].name == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace

int arity_of(Op op) { return kOps[static_cast<int>(op)].arity; }
int arity_of(Math function) { return kMath[static_cast<int>(function)].arity; }
int arity_of(WarpOp op) { return kWarpOps[static_cast<int>(op)].arity; }

bool accepts(Op op, Type operand) {
  const int allowed = kOps[static_cast<int>(op)].operands;
  if (operand.is_bool()) return (allowed & kBools) != 0;
  if (operand.is_integer()) return (allowed & kIntegers) != 0;
  if (operand.is_pointer()) return (allowed & kPointers) != 0;
  return operand != kF16 && (allowed & kFloats) != 0;
}

bool accepts(AtomicOp op, Type operand) {
  if (!operand.is_number()) return false;
  if (op == AtomicOp::kClock) return operand == kU64;
  if (is_packed(op)) return operand == kU16 || operand == kU32;
  if (operand.size() < 4) return op == AtomicOp::kCompareExchange && operand.is_integer();
  if (op == AtomicOp::kIncrementWrap || op == AtomicOp::kDecrementWrap) return operand == kU32;
  return operand.is_integer() || op == AtomicOp::kAdd || op == AtomicOp::kExchange;
}

const char* name_of(Op op) { return kOps[static_cast<int>(op)].name; }
const char* name_of(Math function) { return kMath[static_cast<int>(function)].name; }
const char* name_of(Accuracy accuracy) { return kAccuracies[static_cast<int>(accuracy)].name; }
const char* name_of(AtomicOp op) { return kAtomics[static_cast<int>(op)].name; }
const char* name_of(Scope scope) { return kScopes[static_cast<int>(scope)].name; }
const char* name_of(WarpOp op) { return kWarpOps[static_cast<int>(op)].name; }
const char* name_of(Position position) { return kPositions[static_cast<int>(position)].name; }

std::optional<Op> op_named(absl::string_view name) { return find<Op>(kOps, name); }
std::optional<Math> math_named(absl::string_view name) { return find<Math>(kMath, name); }
std::optional<Accuracy> accuracy_named(absl::string_view name) {
  return find<Accuracy>(kAccuracies, name);
}
std::optional<AtomicOp> atomic_named(absl::string_view name) {
  return find<AtomicOp>(kAtomics, name);
}
std::optional<Scope> scope_named(absl::string_view name) { return find<Scope>(kScopes, name); }
std::optional<WarpOp> warp_op_named(absl::string_view name) { return find<WarpOp>(kWarpOps, name); }
std::optional<Position> position_named(absl::string_view name) {
  return find<Position>(kPositions, name);
}

}  // namespace sarek::ir
