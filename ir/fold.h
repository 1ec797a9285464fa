// The one traversal of the IR. Only parts_of() knows what each statement holds; every analysis and
// rewrite reaches children through it, so none can miss a new node.
#pragma once

#include <array>
#include <concepts>
#include <type_traits>
#include <utility>

#include "ir/kernel.h"

namespace sarek::ir {

// The parts of a statement, const where it is. Those that it lacks are null.
template <typename S>
struct Parts {
  template <typename T>
  using Pointer = std::conditional_t<std::is_const_v<S>, const T*, T*>;

  Pointer<VarId> target = nullptr;
  Pointer<Expr> address = nullptr;
  std::array<Pointer<Expr>, 4> values = {};
  std::array<Pointer<Body>, 2> bodies = {};
};

template <typename S>
  requires std::same_as<std::remove_const_t<S>, Stmt>
Parts<S> parts_of(S& stmt) {
  return std::visit(
      []<typename N>(N& node) -> Parts<S> {
        using Node = std::remove_const_t<N>;
        if constexpr (std::same_as<Node, Assign>) {
          return {.target = &node.target, .values = {&node.value}};
        } else if constexpr (std::same_as<Node, Load>) {
          return {.target = &node.target, .address = &node.address};
        } else if constexpr (std::same_as<Node, Store>) {
          return {.address = &node.address, .values = {&node.value}};
        } else if constexpr (std::same_as<Node, Atomic>) {
          return {.target = &node.target,
                  .address = &node.address,
                  .values = {&node.value, node.expected ? &node.expected : nullptr}};
        } else if constexpr (std::same_as<Node, If>) {
          return {.values = {&node.condition}, .bodies = {&node.then_body, &node.else_body}};
        } else if constexpr (std::same_as<Node, While>) {
          return {.values = {&node.condition}, .bodies = {&node.body}};
        } else if constexpr (std::same_as<Node, Block>) {
          return {.bodies = {&node.body}};
        } else if constexpr (std::same_as<Node, Warp>) {
          Parts<S> parts{.target = node.op != WarpOp::kSync ? &node.target : nullptr};
          for (size_t i = 0; i < node.operands.size(); ++i) parts.values[i] = &node.operands[i];
          return parts;
        } else if constexpr (std::same_as<Node, MatrixAccess>) {
          return {.address = &node.address, .values = {&node.fragment, &node.stride}};
        } else if constexpr (std::same_as<Node, MatrixMultiply>) {
          auto& [d, a, b, c] = node.fragments;
          return {.values = {&d, &a, &b, &c}};
        } else if constexpr (std::same_as<Node, WarpInstruction>) {
          return {.address = node.address ? &node.address : nullptr, .values = {&node.registers}};
        } else {
          static_assert(std::same_as<Node, Exit> || std::same_as<Node, Return> ||
                        std::same_as<Node, Barrier> || std::same_as<Node, Fence>);
          return {};
        }
      },
      stmt.node);
}

// The statement's own expressions, not those of statements within it.
template <typename S, typename Function>
void for_each_operand(S& stmt, const Function& function) {
  const Parts<S> parts = parts_of(stmt);
  if (parts.address != nullptr) function(*parts.address);
  for (auto* operand : parts.values) {
    if (operand != nullptr) function(*operand);
  }
}

template <typename S, typename Function>
void for_each_body(S& stmt, const Function& function) {
  for (auto* body : parts_of(stmt).bodies) {
    if (body != nullptr) function(*body);
  }
}

// Folds `step` over a kernel, body, statement or expression, parents first and in program order.
// `step(accumulator, x)` is called for whichever of these it takes: each Stmt, each ExprNode, each
// Type of a declaration, and a kernel's NativeCode.
template <typename Accumulator, typename Node, typename Step>
Accumulator fold(const Node& root, Accumulator accumulator, const Step& step) {
  const auto offer = [&]<typename X>(const X& x) {
    if constexpr (std::invocable<const Step&, Accumulator&, const X&>) step(accumulator, x);
  };
  const auto descend = [&]<typename N>(const auto& self, const N& node) -> void {
    if constexpr (std::same_as<N, Expr>) {
      offer(*node);
      for (const Expr& operand : node->operands) self(self, operand);
    } else if constexpr (std::same_as<N, Stmt>) {
      offer(node);
      if constexpr (std::invocable<const Step&, Accumulator&, const ExprNode&>) {
        for_each_operand(node, [&](const Expr& operand) { self(self, operand); });
      }
      for_each_body(node, [&](const Body& body) { self(self, body); });
    } else if constexpr (std::same_as<N, Body>) {
      for (const Stmt& stmt : node) self(self, stmt);
    } else {
      for (const Parameter& parameter : node.parameters) {
        if (parameter.pointee) offer(*parameter.pointee);
      }
      for (const Variable& declared : node.variables) offer(declared.type);
      for (const Array& array : node.arrays) offer(array.element);
      if (node.native) offer(*node.native);
      self(self, node.body);
    }
  };
  descend(descend, root);
  return accumulator;
}

template <typename X>
concept Visited = std::same_as<X, Stmt> || std::same_as<X, ExprNode> || std::same_as<X, Type> ||
                  std::same_as<X, NativeCode>;

// Calls `function` on each X under `root`.
template <Visited X, typename Node, typename Function>
void for_each(const Node& root, const Function& function) {
  fold(root, 0, [&](int& /*unused*/, const X& x) { function(x); });
}

template <Visited X, typename Node, typename Predicate>
bool any_of(const Node& root, const Predicate& predicate) {
  return fold(root, false, [&](bool& found, const X& x) { found = found || predicate(x); });
}

// Whether there is a statement of kind `Kind` under `root`, or `root` is one.
template <typename Kind, typename Node>
bool contains(const Node& root) {
  return any_of<Stmt>(root, [](const Stmt& stmt) { return stmt.is<Kind>(); });
}

// Calls `function` with each variable that is read under `root`.
template <typename Node, typename Function>
void for_each_read(const Node& root, const Function& function) {
  for_each<ExprNode>(root, [&](const ExprNode& node) {
    if (node.kind == ExprKind::kVariable) function(node.variable());
  });
}

// Calls `function` with each variable that is written under `root`.
template <typename Node, typename Function>
void for_each_write(const Node& root, const Function& function) {
  for_each<Stmt>(root, [&](const Stmt& stmt) {
    if (const VarId* target = parts_of(stmt).target) function(*target);
  });
}

// The type that a statement with an address reads or writes there.
inline Type accessed_type(const Stmt& stmt) {
  if (const auto* matrix = stmt.as<MatrixAccess>()) return matrix->type.element();
  if (stmt.is<WarpInstruction>()) return kU32;
  return stmt.is<Load>() ? stmt.as<Load>()->type : (*parts_of(stmt).values[0])->type;
}

// Whether a statement's meaning depends on which threads share a warp.
inline bool uses_warp(const Stmt& stmt) {
  return stmt.is<Warp>() || stmt.is<MatrixAccess>() || stmt.is<MatrixMultiply>() ||
         stmt.is<WarpInstruction>();
}

// Whether it also waits for the others.
inline bool meets_warp(const Stmt& stmt) {
  return uses_warp(stmt) && (!stmt.is<Warp>() || stmt.as<Warp>()->op != WarpOp::kLane);
}

// Those of a load or a store. Null for other statements.
inline const MemoryAttributes* attributes_of(const Stmt& stmt) {
  if (const auto* load = stmt.as<Load>()) return &load->attributes;
  return stmt.is<Store>() ? &stmt.as<Store>()->attributes : nullptr;
}

inline bool is_volatile(const Stmt& stmt) {
  return attributes_of(stmt) != nullptr && attributes_of(stmt)->is_volatile;
}

inline bool is_misaligned(const Stmt& stmt) {
  return attributes_of(stmt) != nullptr &&
         static_cast<int64_t>(attributes_of(stmt)->alignment) < accessed_type(stmt).size();
}

// For the first part of a vector or struct, the alignment of the whole. Otherwise 1.
inline uint32_t wide_alignment(const Stmt& stmt) {
  const MemoryAttributes* attributes = attributes_of(stmt);
  const bool is_wide = attributes != nullptr && !attributes->is_volatile &&
                       static_cast<int64_t>(attributes->alignment) > accessed_type(stmt).size();
  return is_wide ? std::min(attributes->alignment, 16U) : 1;
}

// Nested statements count, too.
inline size_t count_statements(const Body& body) {
  return fold(body, size_t{0}, [](size_t& count, const Stmt& /*stmt*/) { ++count; });
}

// A label that no block in `body` has.
inline Label unused_label(const Body& body) {
  return fold(body, Label{0}, [](Label& next, const Stmt& stmt) {
    if (const auto* block = stmt.as<Block>()) next = std::max(next, block->label + 1);
  });
}

}  // namespace sarek::ir
