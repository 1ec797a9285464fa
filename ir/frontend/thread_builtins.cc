#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ir/frontend/builtins.h"
#include "ir/passes/warps.h"

namespace sarek::ir::frontend {
namespace {

std::optional<Expr> lower_position(const BuiltinCall& call) {
  static constexpr std::pair<const char*, Position> kPositions[] = {
      {"get_global_id", Position::kGlobalId},    {"get_local_id", Position::kLocalId},
      {"get_group_id", Position::kGroupId},      {"get_local_size", Position::kGroupSize},
      {"get_num_groups", Position::kGroupCount},
  };
  const auto along_axis = [&](Position which, bool takes_offset = true) {
    const bool is_extent = which == Position::kGroupSize || which == Position::kGroupCount;
    Expr value = constant(kU64, is_extent ? 1 : 0);
    for (const int axis : {2, 1, 0}) {
      value = select(binary(Op::kEq, call.arguments[0], constant(kU32, axis)),
                     which == Position::kGlobalId && takes_offset
                         ? offset_global_id(axis)
                         : convert(kU64, position(which, axis)),
                     value);
    }
    return value;
  };
  if (const auto which = find(kPositions, call.name)) return along_axis(*which);
  if (call.name == "get_global_size") {
    return binary(Op::kMul, along_axis(Position::kGroupCount), along_axis(Position::kGroupSize));
  }
  if (call.name == "get_global_offset")
    return binary(Op::kSub, along_axis(Position::kGlobalId),
                  along_axis(Position::kGlobalId, false));
  if (call.name == "get_enqueued_local_size") return along_axis(Position::kGroupSize);
  return std::nullopt;
}

std::optional<Expr> lower_synchronisation(const BuiltinCall& call, Builder& builder) {
  // OpenCL's flags are CLK_LOCAL_MEM_FENCE (1) and CLK_GLOBAL_MEM_FENCE (2).
  const bool global = call.arguments.empty() || !call.arguments[0]->is_constant() ||
                      (call.arguments[0]->bits() & 2) != 0;
  if (call.name == "barrier" || call.name == "work_group_barrier" || call.name == "__syncthreads") {
    builder.emit(Barrier{global});
  } else if (call.name == "wait_group_events") {
    builder.emit(Barrier{true});
  } else if (call.name == "__threadfence" || call.name == "__threadfence_system" ||
             call.name == "atomic_work_item_fence" || absl::EndsWith(call.name, "mem_fence")) {
    builder.emit(Fence{global ? Scope::kDevice : Scope::kGroup});
  } else if (call.name == "__threadfence_block") {
    builder.emit(Fence{Scope::kGroup});
  } else {
    return std::nullopt;
  }
  return Expr{};
}

std::optional<Expr> lower_atomic(const BuiltinCall& call, Builder& builder) {
  static constexpr std::pair<const char*, AtomicOp> kAtomics[] = {
      {"Add", AtomicOp::kAdd},
      {"add", AtomicOp::kAdd},
      {"inc", AtomicOp::kAdd},
      {"Sub", AtomicOp::kSub},
      {"sub", AtomicOp::kSub},
      {"dec", AtomicOp::kSub},
      {"Min", AtomicOp::kMin},
      {"min", AtomicOp::kMin},
      {"Max", AtomicOp::kMax},
      {"max", AtomicOp::kMax},
      {"And", AtomicOp::kAnd},
      {"and", AtomicOp::kAnd},
      {"Or", AtomicOp::kOr},
      {"or", AtomicOp::kOr},
      {"Xor", AtomicOp::kXor},
      {"xor", AtomicOp::kXor},
      {"Exch", AtomicOp::kExchange},
      {"xchg", AtomicOp::kExchange},
      {"CAS", AtomicOp::kCompareExchange},
      {"cmpxchg", AtomicOp::kCompareExchange},
      {"exchange", AtomicOp::kExchange},
      {"Inc", AtomicOp::kIncrementWrap},
      {"Dec", AtomicOp::kDecrementWrap},
  };
  absl::string_view name = call.name;
  const bool prefixed = absl::ConsumePrefix(&name, "atomic_") ||
                        absl::ConsumePrefix(&name, "atom_") || absl::ConsumePrefix(&name, "atomic");
  if (!prefixed || !call.arguments[0]->type.is_pointer()) return std::nullopt;
  for (const char* scope : {"_block", "_system", "_explicit"}) absl::ConsumeSuffix(&name, scope);
  const bool is_c11 = absl::ConsumePrefix(&name, "fetch_") || name == "exchange";
  Operands arguments = call.arguments;
  if (is_c11) arguments.resize(2);  // The rest are its order and its scope.
  if (name == "load")
    return builder.load(call.result, arguments[0],
                        {static_cast<uint32_t>(call.result.size()), true});
  if (name == "store" || name == "init") {
    builder.emit(Store{
        arguments[0], arguments[1], {static_cast<uint32_t>(arguments[1]->type.size()), true}});
    return Expr{};
  }
  if (absl::StartsWith(name, "compare_exchange_")) {
    const Type bits = integer_type(arguments[2]->type.size(), false);
    const MemoryAttributes aligned{static_cast<uint32_t>(bits.size())};
    const Expr expected = builder.load(bits, arguments[1], aligned);
    const Expr found = builder.kernel.read(builder.kernel.add_variable("old", bits));
    builder.emit(Atomic{found->variable(), AtomicOp::kCompareExchange, arguments[0],
                        bitcast(bits, arguments[2]), expected});
    builder.emit(Store{arguments[1], found, aligned});
    return binary(Op::kEq, found, expected);
  }
  const auto op = find(kAtomics, name);
  if (!op || !accepts(*op, call.result)) return std::nullopt;
  const VarId old = builder.kernel.add_variable("old", call.result);
  builder.emit(Atomic{old, *op, arguments[0],
                      arguments.size() == 1 ? constant(call.result, 1) : arguments.back(),
                      arguments.size() == 3 ? arguments[1] : nullptr});
  return builder.kernel.read(old);
}

// The IR's atomics are relaxed. Those of OpenCL 2.0 are not, unless they say so.
bool is_ordered(const BuiltinCall& call) {
  absl::string_view name = call.name;
  const bool is_explicit = absl::ConsumeSuffix(&name, "_explicit");
  const bool compares = absl::StartsWith(name, "atomic_compare_exchange");
  if (!compares && !absl::StartsWith(name, "atomic_fetch_") && name != "atomic_load" &&
      name != "atomic_store" && name != "atomic_exchange")
    return false;
  if (!is_explicit) return true;
  const Expr& order = call.arguments[compares ? 3 : name == "atomic_load" ? 1 : 2];
  return !order->is_constant() || order->bits() != 0;
}

// The built-in headers spell these __sarek_warp_NAME.
std::optional<Expr> lower_warp(const BuiltinCall& call, Builder& builder) {
  absl::string_view name = call.name;
  const std::optional<WarpOp> op =
      absl::ConsumePrefix(&name, "__sarek_warp_") ? warp_op_named(name) : std::nullopt;
  if (!op) return std::nullopt;
  Expr result = builder.kernel.read(builder.kernel.add_variable(std::string(name), kU32));
  builder.emit(Warp{*op, result->variable(), call.arguments});
  return result;
}

// mma.h passes the numbers of the IR's enumerators, as constants, after the pointers.
std::optional<Expr> lower_matrix(const BuiltinCall& call, Builder& builder) {
  const Operands& arguments = call.arguments;
  const auto number = [&](size_t i) { return static_cast<uint8_t>(arguments[i]->bits()); };
  const auto component = [&](size_t i) { return static_cast<Component>(number(i)); };
  if (call.name == "__sarek_matrix_access") {
    const Fragment type{static_cast<Fragment::Role>(number(7)),
                        component(8),
                        {number(4), number(5), number(6)},
                        number(9) != 0};
    builder.emit(MatrixAccess{number(3) != 0, type, arguments[0], arguments[1], arguments[2]});
  } else if (call.name == "__sarek_matrix_multiply") {
    builder.emit(MatrixMultiply{{{number(4), number(5), number(6)},
                                 component(7),
                                 component(8),
                                 component(9),
                                 number(10) != 0},
                                {number(11) != 0, number(12) != 0},
                                {arguments[0], arguments[1], arguments[2], arguments[3]}});
  } else {
    return std::nullopt;
  }
  return Expr{};
}

}  // namespace

std::optional<Expr> lower_thread_builtin(const BuiltinCall& call, Builder& builder) {
  if (call.name == "__sarek_thread_rank" || call.name == "get_local_linear_id")
    return linear_thread_id();
  if (call.name == "__sarek_scratch") {
    if (!builder.scratch) {
      builder.scratch =
          convert(kPointer, array_address(AddressSpace::kShared, builder.kernel.arrays.size()));
      builder.kernel.arrays.push_back(
          {"partials", AddressSpace::kShared, kU32, 2 * kMaxEmulatedThreads / kWarpSize});
    }
    return builder.scratch;
  }
  for (const auto& lower : {lower_synchronisation, lower_warp, lower_matrix}) {
    if (std::optional<Expr> result = lower(call, builder)) return result;
  }
  if (call.arguments.empty()) return std::nullopt;
  if (std::optional<Expr> result = lower_position(call)) return result;
  if (is_ordered(call)) builder.emit(Fence{});
  std::optional<Expr> result = lower_atomic(call, builder);
  if (is_ordered(call)) builder.emit(Fence{});
  return result;
}

}  // namespace sarek::ir::frontend
