#pragma once

#include <string>
#include <utility>

#include "ir/kernel.h"

namespace sarek::ir::frontend {

inline constexpr Type kPointer = pointer_to(AddressSpace::kGeneric);

// Appends statements to a kernel under construction.
class Builder {
 public:
  Kernel kernel;
  Location location;                  // Given to the statements that follow.
  CacheHint hint = CacheHint::kNone;  // Likewise, to the accesses.
  bool has_fma = true;

  // For where the language does not say how often it rounds: whichever is faster.
  Expr multiply_add(const Expr& a, const Expr& b, const Expr& c) const {
    return has_fma ? operation(Op::kFma, {a, b, c}) : binary(Op::kAdd, binary(Op::kMul, a, b), c);
  }

  template <typename Node>
  void emit(Node node) {
    if constexpr (requires { node.attributes; }) node.attributes.hint = hint;
    body_.push_back({std::move(node), location});
    ++statement_count_;
  }
  void emit_all(Body statements) { append(body_, std::move(statements)); }

  // Returns the statements that `function` emits, instead of appending them.
  template <typename Function>
  Body collect(const Function& function) {
    Body outer = std::exchange(body_, {});
    ++nesting_;
    function();
    --nesting_;
    return std::exchange(body_, std::move(outer));
  }

  // Fixes the value that `value` has now, so that it can be used later or more than once.
  Expr hold(Expr value, std::string name = "") {
    if (value->is_constant()) return value;
    const VarId id = kernel.add_variable(std::move(name), value->type);
    emit(Assign{id, std::move(value)});
    return kernel.read(id);
  }

  Expr load(Type type, Expr address, MemoryAttributes attributes) {
    const VarId id = kernel.add_variable("", type);
    emit(Load{id, type, std::move(address), attributes});
    return kernel.read(id);
  }

  // Runs `body` with each u32 or u64 from `first` up to `end`.
  template <typename Function>
  void for_range(const Expr& first, const Expr& end, const Function& body) {
    const Expr index = kernel.read(kernel.add_variable("index", end->type));
    emit(Assign{index->variable(), first});
    emit(While{binary(Op::kLt, index, end), collect([&] {
                 body(index);
                 emit(Assign{index->variable(), binary(Op::kAdd, index, constant(end->type, 1))});
               })});
  }

  template <typename Then, typename Else>
  void branch(const Expr& test, const Then& if_true, const Else& if_false) {
    Body then_body = collect(if_true);
    emit(If{test, std::move(then_body), collect(if_false)});
  }
  template <typename Then>
  void branch(const Expr& test, const Then& if_true) {
    branch(test, if_true, [] {});
  }
  // A variable that starts as `value`, to be assigned again.
  Expr mutable_copy(Expr value) {
    const VarId id = kernel.add_variable("", value->type);
    emit(Assign{id, std::move(value)});
    return kernel.read(id);
  }
  void assign(const Expr& variable, Expr value) {
    emit(Assign{variable->variable(), std::move(value)});
  }
  // One of those below, which is made when it is first asked for.
  const Expr& once(Expr& known, const char* name, Type type) {
    if (!known) known = kernel.read(kernel.add_variable(name, type));
    return known;
  }
  Expr read_clock() {
    constexpr Bits kCyclesPerReading = 1024;
    const VarId now = kernel.add_variable("clock", kU64);
    emit(Atomic{now, AtomicOp::kClock, once(ticks, "ticks", pointer_to(AddressSpace::kGlobal)),
                constant(kU64, kCyclesPerReading), nullptr});
    return kernel.read(now);
  }

  // Whether no thread gets past the last statement.
  bool has_left() const {
    return !body_.empty() && (body_.back().is<Exit>() || body_.back().is<Return>());
  }
  int nesting() const { return nesting_; }  // Of calls of collect().
  Label new_label() { return next_label_++; }
  size_t statement_count() const { return statement_count_; }

  Expr scratch;     // Shared memory for the library, once that has asked for it.
  Expr dimensions;  // A variable that is to become the parameter of that role, likewise.
  uint32_t sub_group_size = kWarpSize;
  Expr rereads;    // The variable that hinted_accesses.h describes, once it has been asked for.
  Expr ticks;      // One that is to become the parameter for AtomicOp::kClock.
  Expr carry;      // PTX's flag.
  Expr registers;  // For each WarpInstruction.

 private:
  Body body_;
  Label next_label_ = 0;
  int nesting_ = 0;
  size_t statement_count_ = 0;
};

inline Expr pointer_at(Expr address) {
  return convert(kPointer, bitcast(pointer_to(AddressSpace::kGlobal), std::move(address)));
}

// From the low 32 bits of an address in shared memory.
inline Expr shared_pointer_at(Expr address) {
  return convert(kPointer,
                 bitcast(pointer_to(AddressSpace::kShared), convert(kU64, std::move(address))));
}

// A bool takes a byte.
inline Type stored_type(Type type) { return type.is_bool() ? kU8 : type; }

inline Expr half_operation(PackedOp op, Operands operands) {
  for (Expr& operand : operands) operand = bitcast(kU16, operand);
  return bitcast(kF16, packed({op, Packing::kHalves}, std::move(operands)));
}

// As operation(), but it takes f16 too. What has no packed form is computed in f32.
inline Expr arithmetic(Op op, Operands operands) {
  if (operands[0]->type != kF16) return operation(op, std::move(operands));
  if (op == Op::kAdd || op == Op::kSub || op == Op::kMul)
    return half_operation(op == Op::kAdd   ? PackedOp::kAdd
                          : op == Op::kSub ? PackedOp::kSub
                                           : PackedOp::kMul,
                          std::move(operands));
  for (Expr& operand : operands) operand = convert(kF32, operand);
  const Expr result = operation(op, std::move(operands));
  return is_comparison(op) ? result : convert(kF16, result);
}

}  // namespace sarek::ir::frontend
