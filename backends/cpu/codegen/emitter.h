// Turns a plan into LLVM IR with explicit vectors: the threads of a chunk are the lanes.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "backends/cpu/codegen/arithmetic.h"
#include "backends/cpu/codegen/machine.h"
#include "backends/cpu/plan/access_groups.h"
#include "backends/cpu/plan/index_choices.h"
#include "backends/cpu/plan/row_loop.h"
#include "backends/cpu/plan/shape_analysis.h"
#include "backends/cpu/plan/windows.h"

namespace sarek::backends::cpu {

// A value in all lanes, in the parts that its shape calls for.
struct Lanes {
  Shape shape;
  llvm::Value* first = nullptr;   // Lane 0, unless it varies.
  llvm::Value* vector = nullptr;  // Unless its shape is certain.
  llvm::Value* holds = nullptr;   // For a likely shape: whether the lanes have it.
};

// The lanes that run. At least one does, so a uniform load is always safe. Null means all of them.
using Mask = llvm::Value*;

class Emitter {
 public:
  // Adds the symbols of abi.h to `module`.
  static void emit(const Plan& plan, const Machine& machine, llvm::Module& module);

 private:
  using Value = llvm::Value;
  using Action = absl::FunctionRef<void()>;
  using Producer = absl::FunctionRef<Value*()>;

  // The most chunks that run at once.
  static constexpr uint32_t kMaxCopies = 8;
  static constexpr int kCacheLine = 64;

  struct Chunk {
    Value* index;
    std::array<Value*, 3> local_id;  // Of lane 0 if the chunk is in one row, else vectors.
  };

  // Of a chunk in its group.
  struct Place {
    Value* row = nullptr;
    Value* column = nullptr;
  };

  // One part of a variable.
  struct Slot {
    llvm::Type* type = nullptr;
    Value* current = nullptr;  // Of a running chunk. LLVM turns it into a register.
  };
  using Slots = std::array<Slot, 3>;  // As in Lanes.

  struct OpenBlock {
    llvm::BasicBlock* end;
    Value* exited;  // Holds the lanes that have left, if the block diverges.
  };

  // One that waits for the rest of its group.
  struct HeldStore {
    const ir::Store* store;
    Lanes address;
    Lanes value;
    int64_t distance;
  };

  // A vector for each place of a piece of the lanes' rows.
  struct TransposedRow {
    const RowLoop::Row* row;
    Value* starts;  // A table of each lane's place 0, in the loop's first iteration.
    Value* memory;
  };

  Emitter(const Plan& plan, const Machine& machine, llvm::Module& module);

  // emit_kernel.cc: groups and storage.
  void emit_entry();
  void load_launch();
  Value* emit_run(Value* most);
  Value* count_interior(Value* most);
  void emit_groups(Value* length);
  bool can_stream_along_rows() const;
  void enter(const VectorProgram& program);
  void emit_group_level(std::span<const ir::Stmt> body);
  uint64_t chunk_bytes(const ir::Array& array) const;
  Value* array_address(ir::ArrayId id);
  Value* reserve(uint64_t bytes);
  Value* align_up(Value* scratch, uint32_t alignment);
  Value* local(llvm::Type* type);
  Slots& slots_of(ir::VarId id);

  // emit_regions.cc
  // Its loop over a group's rows lies outside that of `for_each_group`.
  void emit_region(const ir::Stmt& region, absl::FunctionRef<void(Action)> for_each_group);
  uint32_t copies_for(const ir::Body& body);
  bool can_stack(size_t copies) const;
  bool is_shared_loop(const ir::Stmt& stmt) const;
  size_t count_interleaved_loads(const ir::Body& body) const;
  bool is_choice_of_groups(const ir::Stmt& stmt) const;
  void for_each_chunk(Action action);
  void emit_interleaved(const ir::Body& body);
  Value* chunks_for(Value* threads);
  Mask enter_chunk(Value* index);
  void transfer(ir::VarId id, bool saves);
  bool is_shared_by_group(ir::VarId id) const {
    return program_->kernel.is_parameter(id) || program_->group_variables.contains(id);
  }

  // emit_statements.cc: control flow under masks.
  llvm::BasicBlock* new_block();
  void jump_and_enter(llvm::BasicBlock* block);
  void if_else(Value* condition, Action then_part, Action else_part, bool is_likely = false);
  Value* choose(Value* condition, Producer usual, Producer otherwise, bool is_likely = true);
  void loop_while(Producer condition, Action body, bool may_unroll = true);
  void for_range(Value* begin, Value* end, absl::FunctionRef<void(Value*)> body);
  Value* bits_of(Mask mask);
  std::optional<uint32_t> known_lanes(Mask mask) const;
  Value* all_lanes(Value* lanes);
  Value* explicit_mask(Mask mask);
  void emit_body(const ir::Body& body, Mask mask);
  static size_t size_of(const ir::Body& body);
  void forget_idle_lanes(const ir::Body& body, const ir::VariableSet& also_live);
  bool can_afford_copy(const ir::Body& body);
  void emit_versions(const ir::Body& body, Mask mask, bool may_be_full);
  void emit_statement(const ir::Stmt& stmt, Mask mask);
  Value* conceal(Value* value);
  void emit_if(const ir::Stmt& stmt, const ir::If& branch, Mask mask);
  void emit_loop(const ir::Stmt& stmt, const ir::While& loop, Mask mask);
  void emit_first_lanes(const ir::Body& body, Mask mask, int width);
  void emit_iteration(const ir::Body& body, Mask mask);
  void emit_block(const ir::Stmt& stmt, const ir::Block& block, Mask mask);
  void emit_exit(const ir::Stmt& stmt, const ir::Exit& exit, Mask mask);
  void emit_warp(const ir::Warp& warp, Mask mask);
  Mask without_exited(const ir::Stmt& stmt, Mask mask);
  void skip_unless_any(Mask mask, llvm::BasicBlock* target);

  // emit_scalar_loop.cc
  bool suits_scalar_code(const ir::Stmt& loop);
  Value* has_few_lanes(Mask mask);
  void emit_scalar_loop(const ir::Stmt& loop, Mask mask);

  // emit_row_loop.cc
  void emit_whole_pieces(const ir::While& loop, Mask mask, bool is_for_all_chunks = false);
  int piece_length() const { return std::min(lanes_, vector_bytes(isa_) / 4); }
  std::vector<const RowLoop::Row*> choose_rows(const RowLoop& loop);
  Value* find_misfits(const RowLoop& loop, std::span<const RowLoop::Row* const> chosen,
                      Value* last);
  void emit_piece(const ir::While& loop, std::span<const TransposedRow> rows, Value* passed,
                  Mask mask, bool is_for_all_chunks);
  void transpose_piece(const TransposedRow& own, Value* passed, int64_t place, bool stores,
                       Mask mask);

  // emit_expressions.cc
  llvm::Type* vector_type(ir::Type type);
  Value* lane_offsets(llvm::Type* element, const Shape& shape);
  Value* vector_of(const Lanes& value);
  Lanes evaluate(const ir::Expr& expr);
  Lanes evaluate_position(const ir::ExprNode& node, const Shape& shape);
  Value* apply(const ir::ExprNode& node, llvm::ArrayRef<Value*> operands);
  std::pair<Value*, Value*> ends_of(const Lanes& value);
  Value* divide_by_uniform(const ir::ExprNode& node, Value* dividend, Value* divisor);
  Value* divide_first_lane(const ir::ExprNode& node, Value* dividend, Value* divisor);
  Value* does_not_wrap(const Lanes& value, ir::Type type);
  Value* keeps_shape(const ir::ExprNode& node, std::span<const Lanes> operands, Value* first);
  Value* surely_in_all_lanes(const ir::Expr& condition);
  Lanes read(ir::VarId id);
  void write(ir::VarId id, const Lanes& value, Mask mask);

  // emit_access_groups.cc. What gives a bool says whether it has dealt with the statement.
  int64_t record_stride(const ir::Stmt& access) const;
  void find_access_groups(const ir::Body& body);
  Value* lies_at(const Lanes& address, const Lanes& first, int64_t distance);
  bool hold_store(const ir::Stmt& stmt, Mask mask);
  bool store_transposed(const ir::Stmt& stmt);
  void store_together(std::vector<HeldStore> stores, Mask mask);
  void store_interleaved(std::span<const HeldStore> stores, Mask mask);

  // emit_windows.cc
  bool emit_by_windows(const AccessGroup& group, const Lanes& address, Mask mask);
  std::vector<Value*> load_windows(const Windows& windows, const Lanes& address, Mask mask);
  void keep_shuffled(const Lanes& address, Mask mask, std::span<Value* const> results, Action load);

  // emit_atomics.cc
  Lanes emit_atomic(const ir::Atomic& atomic, Mask mask);
  Value* emit_shared_atomic(const ir::Atomic& atomic, Mask mask);
  Value* emit_joint_atomic(const ir::Atomic& atomic, Mask mask);

  // emit_prefetches.cc
  void prefetch(const ir::Expr& expr, const Lanes& address, bool is_store = false);
  bool has_tiles() const;
  bool is_worth_prefetching(const Shape& address) const;
  Value* may_stream(const ir::Expr& address);
  void emit_with_streams(const ir::Body& body, Action emit);

  // emit_gathers.cc
  Lanes guess_contiguous(const ir::Expr& place, int size, Mask mask);
  Value* emit_gather(const ir::Load& load, const ir::Expr& place, Mask mask);
  Value* load_nearby(ir::Type type, Value* addresses, Producer otherwise);
  void load_records(const AccessGroup& group, const Lanes& address, Mask mask);

  // emit_memory.cc
  Lanes evaluate_address(const ir::Expr& address, Mask mask);
  Lanes emit_load(const ir::Stmt& stmt, Mask mask);
  Lanes load_from(const ir::Stmt& stmt, const ir::Expr& place, Mask mask);
  Lanes take_loaded(const ir::Stmt& stmt);
  bool has_shaped_choices(const ir::Expr& address, int depth) const;
  Value* load_either(const ir::Stmt& stmt, const ir::Expr& address, Mask mask);
  void emit_store(const ir::Store& store, Mask mask);
  Value* load_contiguous(const ir::Load& load, const Lanes& address, Mask mask);
  void store_contiguous(const ir::Store& store, const Lanes& address, const Lanes& value,
                        Mask mask);
  void store_strided(const ir::Store& store, const Lanes& address, const Lanes& value,
                     uint32_t lanes);
  void store_whole(const ir::Store& store, const Lanes& place, Value* vector);
  Value* load_by_lane(const ir::Load& load, const Lanes& address, Mask mask);
  void store_by_lane(const ir::Store& store, const Lanes& address, const Lanes& value, Mask mask);
  Value* collect_lanes(ir::Type type, Mask mask, absl::FunctionRef<Value*(Value*)> of_lane);
  void for_each_lane(Mask mask, absl::FunctionRef<void(Value*)> body);
  Value* from_running_lanes(Value* vector, Mask mask);
  Value* spill(Value* vector);
  std::function<Value*(Value*)> by_lane(const Lanes& value);
  bool has_masked_access(ir::Type type) const;

  const Plan& plan_;
  const int lanes_;
  const Machine& machine_;
  const VectorIsa isa_ = machine_.isa;
  llvm::Module& module_;
  Builder b_;
  Builder setup_;  // Inserts at the end of the function's first block.
  llvm::Function* function_ = nullptr;

  std::vector<Value*> parameters_;
  std::array<Value*, 3> group_count_ = {};
  std::array<Value*, 3> group_size_ = {};
  std::array<Value*, 3> group_id_ = {};
  Value* last_group_ = nullptr;
  Value* thread_count_ = nullptr;
  std::vector<Chunk> chunks_;  // Those that are running.
  Place place_;                // Of the first of them, where loops count it.
  size_t copy_ = 0;            // The one for which code is being emitted.
  // The variables that are the same each time that this chunk's own code runs.
  absl::flat_hash_map<ir::VarId, Lanes> constants_;
  absl::flat_hash_map<const ir::Stmt*, Value*>
      transposed_;  // An access's place in a TransposedRow.
  // By chunk.
  absl::flat_hash_map<std::pair<const ir::Stmt*, size_t>, Value*> loaded_ahead_;
  absl::flat_hash_map<std::pair<const AccessGroup*, size_t>, std::vector<HeldStore>> held_;
  absl::flat_hash_set<ir::VarId> blended_later_;  // Meanwhile, their idle lanes hold anything.
  uint64_t kept_bytes_ = 0;
  bool has_streamed_ = false;
  llvm::Instruction* dynamic_shared_ = nullptr;
  uint64_t stack_bytes_ = 0;
  uint64_t scratch_bytes_ = 0;
  // Statements that may be emitted more than once. The interior program comes first, so it gets
  // them.
  size_t copy_budget_ = 400;
  size_t interleaving_budget_ = 400;
  size_t special_budget_ = 4000;
  int nearby_budget_ = 16;  // Gathers that first test for nearby lanes.

  // Of the program that is being emitted.
  const VectorProgram* program_ = nullptr;
  std::optional<ShapeAnalysis> shapes_;
  std::optional<AccessGrouper> grouper_;
  absl::flat_hash_map<const ir::Stmt*, std::shared_ptr<const AccessGroup>> groups_;  // By member.
  absl::flat_hash_map<const ir::Load*, ir::Expr> choices_;
  std::vector<Slots> slots_;                  // By variable, and then by copy.
  std::vector<std::array<Value*, 3>> saved_;  // Of each slot: one for each chunk, between regions.
  std::vector<Value*> arrays_;
  bool has_one_region_ = false;
  bool streams_along_rows_ = false;  // Through all groups of a run.
  absl::flat_hash_map<ir::Label, OpenBlock> open_blocks_;
  int branch_depth_ = 0;
  int running_lanes_ = lanes_;          // At most so many, from the first.
  std::vector<ir::VarId> streams_;      // The parameters whose loads go past the caches.
  llvm::BasicBlock* rejoin_ = nullptr;  // Where to go on once the mask is empty.
};

}  // namespace sarek::backends::cpu
