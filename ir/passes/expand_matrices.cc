#include <utility>

#include "ir/fold.h"
#include "ir/passes/warps.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

class MatrixExpander {
 public:
  MatrixExpander(Kernel& kernel, Location where, Body& out)
      : kernel_(kernel), where_(where), out_(&out), lane_(fresh(kU32)) {
    emit(Warp{WarpOp::kLane, lane_->variable(), {}});
  }

  void access(const MatrixAccess& access) {
    const Fragment& type = access.type;
    const Type element = type.element();
    const bool counts_by_columns = type.role == Fragment::Role::kA;
    const int size = type.rows() * type.columns();
    const int length = counts_by_columns ? type.rows() : type.columns();
    const Expr all_lanes = word(~0U);
    // As one operation it would follow what any lane has done, and precede what any does next.
    emit(Warp{WarpOp::kSync, 0, {all_lanes}});
    for (int e = 0; e < (access.stores ? size / 32 : type.element_count()); ++e) {
      const Expr number = binary(Op::kAdd, lane_, word(32 * e % size));
      Expr line = binary(Op::kDiv, number, word(length));
      Expr along = binary(Op::kRem, number, word(length));
      if (counts_by_columns != type.is_column_major) std::swap(line, along);
      const Expr index =
          binary(Op::kAdd, binary(Op::kMul, convert(kU64, line), convert(kU64, access.stride)),
                 convert(kU64, along));
      Expr from = offset(access.address, index, element.size());
      Expr to = offset(access.fragment, word(e), element.size());
      if (access.stores) std::swap(from, to);
      store(to, load(element, from));
    }
    emit(Warp{WarpOp::kSync, 0, {all_lanes}});
  }

  // For one k, all the lanes' elements of a and of b that a row of sums needs have one index.
  void multiply(const MatrixMultiply& product) {
    const auto& [shape, factors, addend, result, saturates] = product.configuration;
    const Type sum_type = result == Component::kInt      ? (saturates ? kI64 : kI32)
                          : result == Component::kDouble ? kF64
                                                         : kF32;
    const auto element_of = [&](size_t fragment, const Expr& index) {
      const Fragment type = product.type_of(fragment);
      return widened(type.component, load(type.element(), offset(product.fragments[fragment], index,
                                                                 type.element().size())));
    };
    std::vector<Expr> sums;
    for (int e = 0; e < product.type_of(0).element_count(); ++e)
      sums.push_back(hold(convert(sum_type, element_of(3, word(e)))));

    const Expr k = hold(word(0));
    Body step;
    Body* const outer = std::exchange(out_, &step);
    const auto line_of = [&](size_t fragment, int length) {
      const Expr first = binary(Op::kMul, k, word(length));
      return std::pair(element_of(fragment, binary(Op::kDiv, first, word(32))),
                       binary(Op::kRem, first, word(32)));
    };
    const auto [a, first_of_a] = line_of(1, shape.m);
    const auto [b, first_of_b] = line_of(2, shape.n);
    const Expr right =
        convert(sum_type,
                shuffled(b, binary(Op::kAdd, first_of_b, binary(Op::kRem, lane_, word(shape.n)))));
    for (size_t e = 0; e < sums.size(); ++e) {
      const Expr row = binary(Op::kDiv, binary(Op::kAdd, lane_, word(32 * e)), word(shape.n));
      const Expr left = convert(sum_type, shuffled(a, binary(Op::kAdd, first_of_a, row)));
      emit(Assign{sums[e]->variable(),
                  sum_type.is_float() ? operation(Op::kFma, {left, right, sums[e]})
                                      : binary(Op::kAdd, sums[e], binary(Op::kMul, left, right))});
    }
    emit(Assign{k->variable(), binary(Op::kAdd, k, word(1))});
    out_ = outer;
    emit(While{binary(Op::kLt, k, word(shape.k)), std::move(step)});

    const Type stored = product.type_of(0).element();
    for (size_t e = 0; e < sums.size(); ++e) {
      Expr sum = sums[e];
      if (saturates)
        sum = binary(Op::kMax, binary(Op::kMin, sum, constant(kI64, kI32.max())),
                     constant(kI64, static_cast<Bits>(kI32.min())));
      store(offset(product.fragments[0], word(e), stored.size()), convert(stored, sum));
    }
  }

 private:
  // To 32 bits or more.
  static Expr widened(Component component, const Expr& value) {
    if (component == Component::kBfloat)
      return bitcast(kF32, binary(Op::kShl, convert(kU32, value), word(16)));
    if (component == Component::kTensorFloat)
      return bitcast(kF32, binary(Op::kAnd, bitcast(kU32, value), word(0xffffe000)));
    return value->type.size() >= 4 ? value : convert(value->type.is_float() ? kF32 : kI32, value);
  }

  template <typename Node>
  void emit(Node node) {
    out_->push_back({std::move(node), where_});
  }
  Expr fresh(Type type) { return kernel_.read(kernel_.add_variable("", type)); }
  Expr hold(Expr value) {
    Expr held = fresh(value->type);
    emit(Assign{held->variable(), std::move(value)});
    return held;
  }
  Expr load(Type type, const Expr& address) {
    Expr loaded = fresh(type);
    emit(Load{loaded->variable(), type, address, {static_cast<uint32_t>(type.size())}});
    return loaded;
  }
  void store(const Expr& address, const Expr& value) {
    emit(Store{address, value, {static_cast<uint32_t>(value->type.size())}});
  }

  Expr shuffled(const Expr& value, const Expr& from) {
    const auto exchange = [&](const Expr& bits) {
      Expr got = fresh(kU32);
      emit(Warp{WarpOp::kShuffle,
                got->variable(),
                {word(~0U), convert(kU32, bits), from, word(kWarpSize)}});
      return got;
    };
    if (value->type.size() == 4) return bitcast(value->type, exchange(bitcast(kU32, value)));
    const Expr bits = bitcast(kU64, value);
    const Expr half = constant(kU64, 32);
    const Expr low = convert(kU64, exchange(bits));
    return bitcast(
        value->type,
        binary(Op::kOr, low,
               binary(Op::kShl, convert(kU64, exchange(binary(Op::kShr, bits, half))), half)));
  }

  Kernel& kernel_;
  const Location where_;
  Body* out_;
  const Expr lane_;
};

}  // namespace

Kernel expand_matrices(Kernel kernel, Products products) {
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (const auto* access = stmt.as<MatrixAccess>())
      return MatrixExpander(kernel, stmt.location, out).access(*access);
    if (const auto* product = stmt.as<MatrixMultiply>(); product && products == Products::kExpand)
      return MatrixExpander(kernel, stmt.location, out).multiply(*product);
    out.push_back(std::move(stmt));
  });
  return kernel;
}

}  // namespace sarek::ir
