#include <bit>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ir/frontend/builtins.h"
#include "ir/frontend/draft.h"
#include "ir/frontend/hinted_accesses.h"
#include "ir/frontend/unsupported.h"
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

// Emits what `emit` does for OpenCL's memory_scope, which may be known only after inlining.
void in_scope(const Expr& scope, Builder& builder, absl::FunctionRef<void(Scope)> emit) {
  constexpr Bits kDevice = 2;
  constexpr Bits kAllDevices = 3;
  if (scope->is_constant())
    return emit(scope->bits() == kAllDevices ? Scope::kSystem
                : scope->bits() == kDevice   ? Scope::kDevice
                                             : Scope::kGroup);
  const auto is = [&](Bits value) { return binary(Op::kEq, scope, constant(scope->type, value)); };
  const auto arm = [&](Scope which) { return builder.collect([&] { emit(which); }); };
  builder.emit(If{is(kAllDevices), arm(Scope::kSystem), builder.collect([&] {
                    builder.emit(If{is(kDevice), arm(Scope::kDevice), arm(Scope::kGroup)});
                  })});
}

std::optional<Expr> lower_synchronisation(const BuiltinCall& call, Builder& builder) {
  static constexpr std::pair<const char*, Scope> kFences[] = {
      {"__threadfence_block", Scope::kGroup},
      {"__threadfence", Scope::kDevice},
      {"__threadfence_system", Scope::kSystem}};
  const Operands& arguments = call.arguments;
  // OpenCL's flags are CLK_LOCAL_MEM_FENCE (1) and CLK_GLOBAL_MEM_FENCE (2).
  const bool global =
      arguments.empty() || !arguments[0]->is_constant() || (arguments[0]->bits() & 2) != 0;
  // A barrier itself orders what its group does.
  const auto fence_beyond_group = [&] {
    if (global && arguments.size() == 2)
      in_scope(arguments[1], builder, [&](Scope scope) {
        if (scope != Scope::kGroup) builder.emit(Fence{scope});
      });
  };
  if (call.name == "barrier" || call.name == "work_group_barrier" || call.name == "__syncthreads") {
    fence_beyond_group();
    builder.emit(Barrier{global});
    fence_beyond_group();
  } else if (call.name == "__sarek_grid_sync") {
    builder.emit(Barrier{true, true});
  } else if (call.name == "wait_group_events") {
    builder.emit(Barrier{true});
  } else if (const std::optional<Scope> scope = find(kFences, call.name)) {
    builder.emit(Fence{*scope});
  } else if (call.name == "atomic_work_item_fence" && global) {
    in_scope(arguments[2], builder, [&](Scope wanted) { builder.emit(Fence{wanted}); });
  } else if (call.name == "atomic_work_item_fence" || absl::EndsWith(call.name, "mem_fence")) {
    // OpenCL 1.2 has no other fence, so its programs use this one between groups.
    builder.emit(Fence{global ? Scope::kDevice : Scope::kGroup, global});
  } else {
    return std::nullopt;
  }
  return Expr{};
}

std::optional<Expr> lower_relaxed_atomic(const BuiltinCall& call, Scope scope, Builder& builder) {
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
      {"add_f16", AtomicOp::kAddHalves},
      {"add_bf16", AtomicOp::kAddBfloats},
  };
  absl::string_view name = absl::StripPrefix(call.name, "__sarek_");
  const bool prefixed = absl::ConsumePrefix(&name, "atomic_") ||
                        absl::ConsumePrefix(&name, "atom_") || absl::ConsumePrefix(&name, "atomic");
  if (!prefixed || !call.arguments[0]->type.is_pointer()) return std::nullopt;
  for (const char* suffix : {"_block", "_system", "_explicit"}) absl::ConsumeSuffix(&name, suffix);
  const bool is_c11 = absl::ConsumePrefix(&name, "fetch_") || name == "exchange";
  Operands arguments = call.arguments;
  if (is_c11) arguments.resize(2);  // The rest are its order and its scope.
  if (name == "flag_clear") {
    builder.emit(Store{arguments[0], word(0), {4, true}});
    return Expr{};
  }
  if (name == "flag_test_and_set") {
    const VarId was = builder.kernel.add_variable("old", kU32);
    builder.emit(Atomic{was, AtomicOp::kExchange, arguments[0], word(1), nullptr, scope});
    return binary(Op::kNe, builder.kernel.read(was), word(0));
  }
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
                        bitcast(bits, arguments[2]), expected, scope});
    builder.emit(Store{arguments[1], found, aligned});
    return binary(Op::kEq, found, expected);
  }
  std::optional<AtomicOp> op = find(kAtomics, name);
  if (op == AtomicOp::kSub && call.result.is_float()) {
    op = AtomicOp::kAdd;
    arguments.back() = unary(Op::kNeg, arguments.back());
  }
  if (!op || !accepts(*op, call.result)) return std::nullopt;
  const VarId old = builder.kernel.add_variable("old", call.result);
  builder.emit(Atomic{old, *op, arguments[0],
                      arguments.size() == 1 ? constant(call.result, 1) : arguments.back(),
                      arguments.size() == 3 ? arguments[1] : nullptr, scope});
  return builder.kernel.read(old);
}

// The IR's atomics are relaxed. Those of OpenCL 2.0 are not, unless they say so, and may name a
// scope after their orders.
std::optional<Expr> lower_atomic(const BuiltinCall& call, Builder& builder) {
  absl::string_view name = call.name;
  const bool is_explicit = absl::ConsumeSuffix(&name, "_explicit");
  const bool compares = absl::StartsWith(name, "atomic_compare_exchange");
  const bool takes_no_value = name == "atomic_load" || absl::StartsWith(name, "atomic_flag_");
  if (!compares && !takes_no_value && !absl::StartsWith(name, "atomic_fetch_") &&
      name != "atomic_store" && name != "atomic_exchange") {
    return lower_relaxed_atomic(call,
                                absl::EndsWith(name, "_system")  ? Scope::kSystem
                                : absl::EndsWith(name, "_block") ? Scope::kGroup
                                                                 : Scope::kDevice,
                                builder);
  }
  const Operands& arguments = call.arguments;
  const size_t order = compares ? 3 : takes_no_value ? 1 : 2;
  const bool is_ordered =
      !is_explicit || !arguments[order]->is_constant() || arguments[order]->bits() != 0;
  std::optional<Expr> result;
  const auto emit = [&](Scope scope) {
    if (is_ordered) builder.emit(Fence{scope});
    const std::optional<Expr> own = lower_relaxed_atomic(call, scope, builder);
    if (own && *own && !result)
      result = builder.kernel.read(builder.kernel.add_variable("old", (*own)->type));
    if (own && *own) builder.emit(Assign{(*result)->variable(), *own});
    if (own && !*own) result = own;
    if (is_ordered) builder.emit(Fence{scope});
  };
  if (arguments.size() > order + (compares ? 2 : 1)) {
    in_scope(arguments.back(), builder, emit);
  } else {
    emit(Scope::kDevice);
  }
  return result;
}

std::optional<Expr> lower_space_test(const BuiltinCall& call, Builder& /*builder*/) {
  static constexpr std::pair<const char*, AddressSpace> kTests[] = {
      {"__isGlobal", AddressSpace::kGlobal}, {"__isShared", AddressSpace::kShared},
      {"__isLocal", AddressSpace::kPrivate}, {"to_global", AddressSpace::kGlobal},
      {"to_local", AddressSpace::kShared},   {"to_private", AddressSpace::kPrivate},
      {"get_fence", AddressSpace::kShared}};
  const std::optional<AddressSpace> space = find(kTests, call.name);
  if (!space) return std::nullopt;
  const Expr holds =
      marker(kIsInSpace, kBool, {call.arguments[0], word(static_cast<uint32_t>(*space))});
  if (call.name == "get_fence") return select(holds, word(1), word(2));
  return call.result.is_pointer() ? select(holds, call.arguments[0], constant(kPointer, 0)) : holds;
}

// What the built-in headers ask about the kernel and its launch.
std::optional<Expr> lower_query(const BuiltinCall& call, Builder& builder) {
  if (call.name == "__sarek_thread_rank" || call.name == "get_local_linear_id")
    return linear_thread_id();
  if (call.name == "get_work_dim") return builder.once(builder.dimensions, "dimensions", kU32);
  if (call.name == "__sarek_rereads") return builder.once(builder.rereads, kRereadsName, kBool);
  if (call.name == "clock" || call.name == "clock64") return builder.read_clock();
  if (call.name == "__sarek_group_waits") return marker(kGroupWaits, kBool);
  if (call.name == "__sarek_tiles_wait") return marker(kTilesWait, kBool);
  if (call.name == "__sarek_shared_at") return shared_pointer_at(call.arguments[0]);
  if (call.name == "__sarek_hint") {
    builder.hint = static_cast<CacheHint>(call.arguments[0]->bits());
    return Expr{};
  }
  if (call.name != "__sarek_sub_group_width" && call.name != "__sarek_scratch") return std::nullopt;
  const uint32_t width = builder.sub_group_size;
  if (!std::has_single_bit(width) || width > kMaxEmulatedThreads)
    throw Unsupported(builder.kernel, builder.location,
                      absl::StrCat("a required sub-group size of ", width));
  if (call.name == "__sarek_sub_group_width") return word(width);
  if (!builder.scratch) {
    builder.scratch =
        convert(kPointer, array_address(AddressSpace::kShared, builder.kernel.arrays.size()));
    builder.kernel.arrays.push_back(
        {"partials", AddressSpace::kShared, kU32, 2 * kMaxEmulatedThreads / width});
  }
  return builder.scratch;
}

// The built-in headers spell these __sarek_warp_NAME.
std::optional<Expr> lower_warp(const BuiltinCall& call, Builder& builder) {
  absl::string_view name = call.name;
  const std::optional<WarpOp> op =
      absl::ConsumePrefix(&name, "__sarek_warp_") ? warp_op_named(name) : std::nullopt;
  if (!op) return std::nullopt;
  // A wider sub-group can count its lanes, but they cannot meet.
  if (builder.sub_group_size > kWarpSize)
    throw Unsupported(builder.kernel, builder.location,
                      absl::StrCat("a collective function with a required sub-group size of ",
                                   builder.sub_group_size));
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
  for (const auto& lower :
       {lower_query, lower_space_test, lower_synchronisation, lower_warp, lower_matrix}) {
    if (std::optional<Expr> result = lower(call, builder)) return result;
  }
  if (call.arguments.empty()) return std::nullopt;
  if (std::optional<Expr> result = lower_position(call)) return result;
  return lower_atomic(call, builder);
}

}  // namespace sarek::ir::frontend
