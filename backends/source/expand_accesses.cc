#include <utility>

#include "backends/source/lowering.h"
#include "ir/fold.h"
#include "ir/passes/legalise.h"
#include "ir/rewrite.h"

namespace sarek::backends::source {
namespace {

using ir::AtomicOp;
using ir::Body;
using ir::Expr;
using ir::Op;
using ir::Stmt;

void append_bytewise(ir::Kernel& kernel, const Stmt& stmt, Body& out) {
  const ir::Type type = ir::accessed_type(stmt);
  const ir::Type bits = ir::integer_type(type.size(), false);
  const ir::MemoryAttributes attributes{1, ir::is_volatile(stmt)};
  const auto* store = stmt.as<ir::Store>();
  Expr whole = store != nullptr ? ir::bitcast(bits, store->value) : ir::constant(bits, 0);
  for (int i = 0; i < type.size(); ++i) {
    const Expr address = ir::offset(*ir::parts_of(stmt).address, ir::constant(ir::kI32, i), 1);
    const Expr shift = ir::constant(bits, ir::Bits{8} * i);
    if (store != nullptr) {
      out.push_back({ir::Store{address, ir::convert(ir::kU8, ir::binary(Op::kShr, whole, shift)),
                               attributes}});
      continue;
    }
    const ir::VarId byte = kernel.add_variable("byte", ir::kU8);
    out.push_back({ir::Load{byte, ir::kU8, address, attributes}});
    whole = ir::binary(Op::kOr, whole,
                       ir::binary(Op::kShl, ir::convert(bits, kernel.read(byte)), shift));
  }
  if (store == nullptr)
    out.push_back({ir::Assign{stmt.as<ir::Load>()->target, ir::bitcast(type, whole)}});
}

Expr updated(const ir::Atomic& atomic, const Expr& old) {
  const Expr& value = atomic.value;
  const Expr zero = ir::constant(old->type, 0);
  const Expr one = ir::constant(old->type, 1);
  switch (atomic.op) {
    case AtomicOp::kAdd: return ir::binary(Op::kAdd, old, value);
    case AtomicOp::kSub: return ir::binary(Op::kSub, old, value);
    case AtomicOp::kMin: return ir::binary(Op::kMin, old, value);
    case AtomicOp::kMax: return ir::binary(Op::kMax, old, value);
    case AtomicOp::kAnd: return ir::binary(Op::kAnd, old, value);
    case AtomicOp::kOr: return ir::binary(Op::kOr, old, value);
    case AtomicOp::kXor: return ir::binary(Op::kXor, old, value);
    case AtomicOp::kExchange: return value;
    case AtomicOp::kCompareExchange:
      return ir::select(ir::binary(Op::kEq, old, atomic.expected), value, old);
    case AtomicOp::kIncrementWrap:
      return ir::select(ir::binary(Op::kLt, old, value), ir::binary(Op::kAdd, old, one), zero);
    case AtomicOp::kDecrementWrap:
      return ir::select(
          ir::binary(Op::kOr, ir::binary(Op::kEq, old, zero), ir::binary(Op::kLt, value, old)),
          value, ir::binary(Op::kSub, old, one));
    case AtomicOp::kClock:  // These stay only where the device has them.
    case AtomicOp::kAddHalves:
    case AtomicOp::kAddBfloats: break;
  }
  return old;
}

}  // namespace

ir::Kernel split_misaligned_accesses(ir::Kernel kernel) {
  ir::rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (ir::is_misaligned(stmt)) return append_bytewise(kernel, stmt, out);
    out.push_back(std::move(stmt));
  });
  return kernel;
}

ir::Kernel widen_atomics(ir::Kernel kernel) {
  ir::rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    const auto* atomic = stmt.as<ir::Atomic>();
    if (atomic == nullptr || atomic->value->type.size() >= 4 || ir::is_packed(atomic->op))
      return out.push_back(std::move(stmt));
    for (ir::Array& array : kernel.arrays) array.count += -array.bytes() % 4 / array.element.size();
    const ir::Type type = atomic->value->type;
    const ir::Type bits = ir::integer_type(type.size(), false);
    const Expr byte = kernel.read(kernel.add_variable("byte", ir::kI32));
    out.push_back({ir::Assign{
        byte->variable(),
        ir::binary(Op::kAnd, ir::convert(ir::kI32, ir::bitcast(ir::kU64, atomic->address)),
                   ir::constant(ir::kI32, 3))}});
    const Expr shift = ir::binary(Op::kMul, ir::convert(ir::kU32, byte), ir::word(8));
    const auto part_of = [&](const Expr& whole) {
      return ir::convert(type, ir::binary(Op::kShr, whole, shift));
    };
    const auto replaced_in = [&](const Expr& whole) {
      const Expr change = ir::binary(Op::kXor, part_of(whole), updated(*atomic, part_of(whole)));
      return ir::binary(
          Op::kXor, whole,
          ir::binary(Op::kShl, ir::convert(ir::kU32, ir::convert(bits, change)), shift));
    };
    const Expr old =
        ir::append_retry_loop(kernel, ir::offset(atomic->address, ir::unary(Op::kNeg, byte), 1),
                              ir::kU32, replaced_in, out, atomic->scope);
    out.push_back({ir::Assign{atomic->target, part_of(old)}});
  });
  return kernel;
}

ir::Kernel without_private_atomics(ir::Kernel kernel) {
  ir::rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    const auto* atomic = stmt.as<ir::Atomic>();
    if (atomic == nullptr || ir::root_of(atomic->address)->type.space != ir::AddressSpace::kPrivate)
      return out.push_back(std::move(stmt));
    const ir::Type type = atomic->value->type;
    const ir::MemoryAttributes aligned{static_cast<uint32_t>(type.size())};
    const Expr old = kernel.read(kernel.add_variable("old", type));
    out.push_back({ir::Load{old->variable(), type, atomic->address, aligned}});
    out.push_back({ir::Store{atomic->address, updated(*atomic, old), aligned}});
    out.push_back({ir::Assign{atomic->target, old}});
  });
  return kernel;
}

void append_expanded_atomic(ir::Kernel& kernel, const ir::Atomic& atomic, Body& out) {
  Expr old = ir::append_retry_loop(
      kernel, atomic.address, atomic.value->type,
      [&](const Expr& was) { return updated(atomic, was); }, out, atomic.scope);
  out.push_back({ir::Assign{atomic.target, std::move(old)}});
}

ir::Kernel expand_atomics(ir::Kernel kernel, absl::FunctionRef<bool(const ir::Atomic&)> is_native) {
  ir::rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    auto* atomic = stmt.as<ir::Atomic>();
    if (atomic == nullptr) return out.push_back(std::move(stmt));
    if (atomic->op == AtomicOp::kSub && !is_native(*atomic)) {
      atomic->op = AtomicOp::kAdd;
      atomic->value = ir::unary(Op::kNeg, atomic->value);
    }
    if (is_native(*atomic)) return out.push_back(std::move(stmt));
    append_expanded_atomic(kernel, *atomic, out);
  });
  return kernel;
}

}  // namespace sarek::backends::source
