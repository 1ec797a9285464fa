#include "backends/vulkan/array_cells.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/source/lowering.h"
#include "ir/fold.h"
#include "ir/passes/legalise.h"
#include "ir/rewrite.h"

namespace sarek::backends::vulkan {
namespace {

using ir::AtomicOp;
using ir::Body;
using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::Type;

std::optional<ir::ArrayId> array_of(const Stmt& stmt) {
  const Expr* address = ir::parts_of(stmt).address;
  if (address == nullptr || ir::root_of(*address)->kind != ir::ExprKind::kArray)
    return std::nullopt;
  return ir::root_of(*address)->array();
}

void merge_dynamic_arrays(ir::Kernel& kernel) {
  const auto first =
      std::ranges::find_if(kernel.arrays, &ir::Array::is_dynamic) - kernel.arrays.begin();
  ir::rewrite_expressions(kernel.body, [&](const Expr& expr) {
    const bool is_dynamic =
        expr->kind == ir::ExprKind::kArray && kernel.arrays[expr->array()].is_dynamic();
    return is_dynamic ? ir::array_address(ir::AddressSpace::kShared, first) : expr;
  });
}

void choose_elements(ir::Kernel& kernel) {
  std::vector<std::optional<Type>> cells(kernel.arrays.size());
  std::vector<bool> needs_words(kernel.arrays.size());
  ir::for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const std::optional<ir::ArrayId> id = array_of(stmt);
    if (!id) return;
    const Type type = ir::accessed_type(stmt);
    const Type known = cells[*id].value_or(type);
    const bool is_shared = kernel.arrays[*id].space == ir::AddressSpace::kShared;
    if (known.size() != type.size() || (is_shared && type.size() < 4)) needs_words[*id] = true;
    cells[*id] = known == type ? type : ir::integer_type(type.size(), false);
  });
  for (size_t id = 0; id < cells.size(); ++id) {
    ir::Array& array = kernel.arrays[id];
    const Type cell = needs_words[id] ? ir::kU32 : cells[id].value_or(ir::kU32);
    array.count = (array.bytes() + cell.size() - 1) / cell.size();
    array.element = cell;
  }
}

class Rewriter {
 public:
  explicit Rewriter(ir::Kernel& kernel) : kernel_(kernel) {}

  void append(Stmt stmt, Body& out) {
    const std::optional<ir::ArrayId> id = array_of(stmt);
    if (!id || kernel_.arrays[*id].element == ir::accessed_type(stmt))
      return out.push_back(std::move(stmt));
    const ir::Array array = kernel_.arrays[*id];
    const int size = ir::accessed_type(stmt).size();
    if (const auto* atomic = stmt.as<ir::Atomic>()) {
      if (size == array.element.size()) return append_unsigned(*atomic, array.element, out);
      status = absl::UnimplementedError(
          absl::StrCat(kernel_.place(stmt.location), ": GLSL cannot apply a 64-bit atomic to '",
                       array.name, "', which is also accessed at another size"));
    } else if (size >= array.element.size()) {
      append_whole_cells(stmt, array.element, out);
    } else {
      append_part_of_word(stmt, array.space == ir::AddressSpace::kShared, out);
    }
  }

  absl::Status status;

 private:
  Expr fresh(Type type) { return kernel_.read(kernel_.add_variable("", type)); }

  void append_unsigned(const ir::Atomic& atomic, Type cell, Body& out) {
    if (atomic.op == AtomicOp::kMin || atomic.op == AtomicOp::kMax)
      return source::append_expanded_atomic(kernel_, atomic, out);
    const Expr old = fresh(cell);
    out.push_back(
        {ir::Atomic{old->variable(), atomic.op, atomic.address, ir::bitcast(cell, atomic.value),
                    atomic.expected ? ir::bitcast(cell, atomic.expected) : nullptr}});
    out.push_back({ir::Assign{atomic.target, ir::bitcast(atomic.value->type, old)}});
  }

  void append_whole_cells(const Stmt& stmt, Type cell, Body& out) {
    const Type type = ir::accessed_type(stmt);
    const Type bits = ir::integer_type(type.size(), false);
    const auto* store = stmt.as<ir::Store>();
    Expr whole = store != nullptr ? ir::bitcast(bits, store->value) : ir::constant(bits, 0);
    for (int byte = 0; byte < type.size(); byte += cell.size()) {
      const Expr address =
          ir::offset(*ir::parts_of(stmt).address, ir::word(byte / cell.size()), cell.size());
      const auto shifted = [&](Op op, const Expr& value) {
        return byte == 0 ? value : ir::binary(op, value, ir::constant(bits, ir::Bits{8} * byte));
      };
      if (store != nullptr) {
        out.push_back(
            {ir::Store{address, ir::convert(cell, shifted(Op::kShr, whole)), store->attributes}});
        continue;
      }
      const Expr part = fresh(cell);
      out.push_back({ir::Load{part->variable(), cell, address, *ir::attributes_of(stmt)}});
      whole = ir::binary(Op::kOr, whole, shifted(Op::kShl, ir::convert(bits, part)));
    }
    if (store == nullptr)
      out.push_back({ir::Assign{stmt.as<ir::Load>()->target, ir::bitcast(type, whole)}});
  }

  // Another thread may store to the rest of a shared word at the same time.
  void append_part_of_word(const Stmt& stmt, bool is_shared, Body& out) {
    const Type type = ir::accessed_type(stmt);
    const Type bits = ir::integer_type(type.size(), false);
    const Expr& given = *ir::parts_of(stmt).address;
    const Expr byte = fresh(ir::kU32);
    out.push_back(
        {ir::Assign{byte->variable(), ir::convert(ir::kU32, ir::distance_from_root(given, 1))}});
    const Expr address = ir::offset(ir::root_of(given), ir::binary(Op::kShr, byte, ir::word(2)), 4);
    const Expr shift = ir::binary(Op::kMul, ir::binary(Op::kAnd, byte, ir::word(3)), ir::word(8));
    const Expr old = fresh(ir::kU32);
    const auto* store = stmt.as<ir::Store>();
    if (store == nullptr || !is_shared)
      out.push_back({ir::Load{old->variable(), ir::kU32, address, {4, ir::is_volatile(stmt)}}});
    if (store == nullptr) {
      return out.push_back(
          {ir::Assign{stmt.as<ir::Load>()->target,
                      ir::bitcast(type, ir::convert(bits, ir::binary(Op::kShr, old, shift)))}});
    }
    const Expr rest = ir::unary(Op::kNot, ir::binary(Op::kShl, ir::word(bits.max()), shift));
    const Expr value =
        ir::binary(Op::kShl, ir::convert(ir::kU32, ir::bitcast(bits, store->value)), shift);
    const auto merged = [&](const Expr& was) {
      return ir::binary(Op::kOr, ir::binary(Op::kAnd, was, rest), value);
    };
    if (!is_shared) return out.push_back({ir::Store{address, merged(old), {4}}});
    ir::append_retry_loop(kernel_, address, ir::kU32, merged, out);
  }

  ir::Kernel& kernel_;
};

}  // namespace

absl::StatusOr<ir::Kernel> make_array_cells(ir::Kernel kernel) {
  merge_dynamic_arrays(kernel);
  choose_elements(kernel);
  Rewriter rewriter(kernel);
  ir::rewrite_statements(kernel.body,
                         [&](Stmt stmt, Body& out) { rewriter.append(std::move(stmt), out); });
  if (!rewriter.status.ok()) return rewriter.status;
  return source::tidy(std::move(kernel));
}

}  // namespace sarek::backends::vulkan
