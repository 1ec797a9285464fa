// Statements: everything with an effect, and structured control flow.
#pragma once

#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "ir/expr.h"

namespace sarek::ir {

struct Location {
  uint32_t file = 0;  // Indexes Kernel::files.
  uint32_t line = 0;  // 0 where there is no source.
  uint32_t column = 0;
};

struct Stmt;
using Body = std::vector<Stmt>;
using Label = uint32_t;

struct MemoryAttributes {
  uint32_t alignment = 1;
  bool is_volatile = false;

  friend bool operator==(MemoryAttributes, MemoryAttributes) = default;
};

struct Assign {
  VarId target;
  Expr value;
};

struct Load {
  VarId target;
  Type type;
  Expr address;
  MemoryAttributes attributes;
};

struct Store {
  Expr address;
  Expr value;
  MemoryAttributes attributes;
};

struct Atomic {
  VarId target;  // Receives the old value.
  AtomicOp op;
  Expr address;
  Expr value;
  Expr expected;  // Only for kCompareExchange.
};

struct If {
  Expr condition;
  Body then_body;
  Body else_body;
};

struct While {
  static constexpr uint32_t kUnrollFully = ~uint32_t{0};

  Expr condition;
  Body body;
  uint32_t unroll = 0;  // A hint from #pragma unroll: a factor, or 0 for none.
};

// A block and the exits from it express break, continue, switch and a helper's return.
struct Block {
  Label label;
  Body body;
};

// Goes on after the enclosing block with this label.
struct Exit {
  Label label;
};

// Ends the thread, which from then on counts as arrived at every barrier.
struct Return {};

// Convergent: no pass may change which threads reach it. It always orders shared memory.
struct Barrier {
  bool orders_global_memory = true;
};

// Orders this thread's accesses as its group, or the whole device, sees them.
struct Fence {
  bool device_wide = true;
};

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

struct Stmt {
  std::variant<Assign, Load, Store, Atomic, If, While, Block, Exit, Return, Barrier, Fence> node;
  Location location = {};

  template <typename Node>
  bool is() const {
    return std::holds_alternative<Node>(node);
  }
  template <typename Node>
  const Node* as() const {
    return std::get_if<Node>(&node);
  }
  template <typename Node>
  Node* as() {
    return std::get_if<Node>(&node);
  }

  // Calls the handler for this statement's kind. It does not compile unless every kind has one.
  template <typename... Handlers>
  decltype(auto) match(Handlers... handlers) const {
    return std::visit(Overloaded{std::move(handlers)...}, node);
  }
};

inline void append(Body& body, Body more) {
  body.insert(body.end(), std::make_move_iterator(more.begin()),
              std::make_move_iterator(more.end()));
}

}  // namespace sarek::ir
