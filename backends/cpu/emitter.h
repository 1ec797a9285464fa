// Turns a plan into LLVM IR with explicit vectors: the threads of a chunk are the lanes.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "backends/cpu/arithmetic.h"
#include "backends/cpu/shape_analysis.h"

namespace sarek::backends::cpu {

// A value in all lanes, in the parts that its shape calls for.
struct Lanes {
  Shape shape;
  llvm::Value* first = nullptr;   // Lane 0, unless it varies.
  llvm::Value* vector = nullptr;  // Unless it is linear.
  llvm::Value* holds = nullptr;   // For a likely shape: whether the lanes have it.
};

// The lanes that run. At least one does, so a uniform load is always safe. Null means all of them.
using Mask = llvm::Value*;

class Emitter {
 public:
  // Adds the symbols of abi.h to `module`.
  static void emit(const Plan& plan, VectorIsa isa, llvm::Module& module);

 private:
  using Value = llvm::Value;
  using Action = absl::FunctionRef<void()>;
  using Producer = absl::FunctionRef<Value*()>;

  // One part of a variable.
  struct Slot {
    llvm::Type* type = nullptr;
    Value* current = nullptr;  // Of the running chunk. LLVM turns it into a register.
    Value* saved = nullptr;    // One per chunk, between regions.
  };
  using Slots = std::array<Slot, 3>;  // As in Lanes.

  struct OpenBlock {
    llvm::BasicBlock* end;
    Value* exited;  // Holds the lanes that have left, if the block diverges.
  };

  Emitter(const Plan& plan, VectorIsa isa, llvm::Module& module);

  // emit_kernel.cc: groups, regions and storage.
  void emit_entry();
  void load_launch();
  void emit_group();
  void enter(const VectorProgram& program);
  void emit_group_level(const ir::Body& body);
  void emit_region(const ir::Stmt& region);
  uint64_t chunk_bytes(const ir::Array& array) const;
  Value* array_address(ir::ArrayId id);
  Value* chunks_for(Value* threads);
  Mask enter_chunk();
  void transfer(ir::VarId id, bool saves);
  Value* reserve(uint64_t bytes);
  Value* local(llvm::Type* type);
  Slots& slots_of(ir::VarId id);

  // emit_statements.cc: control flow under masks.
  llvm::BasicBlock* new_block();
  void jump_and_enter(llvm::BasicBlock* block);
  void if_else(Value* condition, Action then_part, Action else_part, bool is_likely = false);
  Value* choose(Value* likely, Producer usual, Producer otherwise);
  void loop_while(Producer condition, Action body);
  void for_range(Value* begin, Value* end, absl::FunctionRef<void(Value*)> body);
  Value* bits_of(Mask mask);
  Value* all_lanes(Value* lanes);
  Value* explicit_mask(Mask mask);
  void emit_body(const ir::Body& body, Mask mask);
  bool can_afford_copy(const ir::Body& body);
  void emit_versions(const ir::Body& body, Mask mask, bool may_be_full);
  void emit_statement(const ir::Stmt& stmt, Mask mask);
  void emit_if(const ir::Stmt& stmt, const ir::If& branch, Mask mask);
  void emit_loop(const ir::Stmt& stmt, const ir::While& loop, Mask mask);
  void emit_block(const ir::Stmt& stmt, const ir::Block& block, Mask mask);
  void emit_exit(const ir::Stmt& stmt, const ir::Exit& exit, Mask mask);
  void emit_warp(const ir::Warp& warp, Mask mask);
  Mask without_exited(const ir::Stmt& stmt, Mask mask);
  void skip_unless_any(Mask mask, llvm::BasicBlock* target);

  // emit_expressions.cc
  llvm::Type* vector_type(ir::Type type);
  Value* lane_offsets(llvm::Type* element, int64_t stride);
  Value* vector_of(const Lanes& value);
  Lanes evaluate(const ir::Expr& expr);
  Lanes evaluate_position(const ir::ExprNode& node, const Shape& shape);
  Value* apply(const ir::ExprNode& node, llvm::ArrayRef<Value*> operands);
  Value* last_of(const Lanes& value);
  Value* does_not_wrap(const Lanes& value, ir::Type type);
  Value* keeps_shape(const ir::ExprNode& node, std::span<const Lanes> operands);
  Value* surely_in_all_lanes(const ir::Expr& condition);
  Lanes read(ir::VarId id);
  void write(ir::VarId id, const Lanes& value, Mask mask);

  // emit_memory.cc
  Lanes emit_load(const ir::Load& load, Mask mask);
  void emit_store(const ir::Store& store, Mask mask);
  Lanes emit_atomic(const ir::Atomic& atomic, Mask mask);
  Value* load_contiguous(const ir::Load& load, const Lanes& address, Mask mask);
  void store_contiguous(const ir::Store& store, const Lanes& address, const Lanes& value,
                        Mask mask);
  Value* load_by_lane(const ir::Load& load, const Lanes& address, Mask mask);
  void store_by_lane(const ir::Store& store, const Lanes& address, const Lanes& value, Mask mask);
  Value* collect_lanes(ir::Type type, Mask mask, absl::FunctionRef<Value*(Value*)> of_lane);
  void for_each_lane(Mask mask, absl::FunctionRef<void(Value*)> body);
  Value* spill(Value* vector);
  std::function<Value*(Value*)> by_lane(const Lanes& value);
  bool has_masked_access(ir::Type type) const;

  const Plan& plan_;
  const int lanes_;
  const VectorIsa isa_;
  llvm::Module& module_;
  Builder b_;
  Builder setup_;  // Inserts at the end of the function's first block.
  llvm::Function* function_ = nullptr;

  std::vector<Value*> parameters_;
  std::array<Value*, 3> group_count_ = {};
  std::array<Value*, 3> group_size_ = {};
  std::array<Value*, 3> group_id_ = {};
  std::array<Value*, 3> local_id_ = {};  // Of lane 0 if the chunk is in one row, else vectors.
  Value* chunk_ = nullptr;
  llvm::Instruction* dynamic_shared_ = nullptr;
  uint64_t stack_bytes_ = 0;
  uint64_t scratch_bytes_ = 0;
  size_t copy_allowance_ = 400;  // Statements. The interior program comes first, so it gets them.

  // Of the program that is being emitted.
  const VectorProgram* program_ = nullptr;
  std::optional<ShapeAnalysis> shapes_;
  std::vector<Slots> slots_;
  std::vector<Value*> arrays_;
  bool has_one_region_ = false;
  absl::flat_hash_map<ir::Label, OpenBlock> open_blocks_;
  llvm::BasicBlock* rejoin_ = nullptr;  // Where to go on once the mask is empty.
};

}  // namespace sarek::backends::cpu
