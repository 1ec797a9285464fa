// Statements: everything with an effect, and structured control flow.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ir/expr.h"
#include "ir/matrix.h"

namespace sarek::ir {

struct Location {
  uint32_t file = 0;  // Indexes Kernel::files.
  uint32_t line = 0;  // 0 where there is no source.
  uint32_t column = 0;
};

struct Stmt;
using Body = std::vector<Stmt>;
using Label = uint32_t;

// CUDA's __ldg, __ldcs and so on. It never changes a result, so a device or a pass may drop it.
enum class CacheHint : uint8_t {
  kNone,
  kReadOnly,
  kAllLevels,
  kGlobalLevel,
  kStreaming,
  kLastUse,
  kWriteThrough,
  // A store to shared memory of what was just loaded. No thread touches its target until the
  // thread has waited for it. See Fence::Copies.
  kAsync
};
// As PTX has them, in that order.
inline constexpr std::array kCacheHintNames = {"", "nc", "ca", "cg", "cs", "lu", "wt", "async"};

struct MemoryAttributes {
  uint32_t alignment = 1;
  bool is_volatile = false;
  CacheHint hint = CacheHint::kNone;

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
  Scope scope = Scope::kDevice;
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
  // All groups meet. No back end sees such a barrier: see passes/grid_barriers.h.
  bool spans_grid = false;
};

// Orders this thread's accesses as the threads of the scope see them.
struct Fence {
  Scope scope = Scope::kDevice;
  bool is_mem_fence = false;  // OpenCL 1.2's, which will do where a device has no stronger one.
  // Of a fence of kThread. The first ends a batch of the thread's stores with CacheHint::kAsync,
  // and the second waits until at most `batches_left` of those are under way.
  enum class Copies : uint8_t { kNone, kCommit, kWait };
  Copies copies = Copies::kNone;
  uint8_t batches_left = 0;
};

// Convergent. Each lane that the mask names must run this very statement, unless it has ended. A
// shuffle from a lane that does not run it gives an unspecified value.
struct Warp {
  WarpOp op;
  VarId target;  // A u32. None for kSync.
  Operands operands;
};

// All lanes of a warp run these two together, with the same address and stride.
struct MatrixAccess {
  bool stores;
  Fragment type;
  Expr fragment;  // Points to the lane's elements.
  Expr address;
  Expr stride;  // A u32: the elements from one row to the next, or one column.
};

// d = a * b + c
struct MatrixMultiply {
  MatrixConfiguration configuration;
  std::array<bool, 2> is_column_major;  // Of a and b.
  std::array<Expr, 4> fragments;        // d, a, b and c.

  Fragment type_of(size_t index) const {
    const auto& [shape, factors, addend, result, saturates] = configuration;
    if (index == 0 || index == 3)
      return {Fragment::Role::kAccumulator, index == 0 ? result : addend, shape, false};
    return {index == 1 ? Fragment::Role::kA : Fragment::Role::kB, factors, shape,
            is_column_major[index - 1]};
  }
};

// One of PTX's matrix instructions, which fix what each lane holds. All lanes run it together.
struct WarpInstruction {
  std::string opcode;  // As warp_opcode.h describes.
  Expr registers;      // Points to the lane's results, and then its operands, in private memory.
  Expr address;        // Of a row in shared memory. Null unless it loads.
};

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

struct Stmt {
  std::variant<Assign, Load, Store, Atomic, If, While, Block, Exit, Return, Barrier, Fence, Warp,
               MatrixAccess, MatrixMultiply, WarpInstruction>
      node;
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
