// The three ways through a region's chunks: one by one, several at once, or each with its own code.
#include <algorithm>

#include "backends/cpu/codegen/emitter.h"
#include "ir/fold.h"
#include "llvm/IR/Module.h"

namespace sarek::backends::cpu {
namespace {

constexpr size_t kMaxSpecialisedChunks = 32;
constexpr size_t kMaxInterleavedStatements = 200;
constexpr uint32_t kUsualCopies = 4;
constexpr size_t kMaxInterleavedLoop = 24;
constexpr size_t kLoadsWorthInterleaving = 8;

bool is_straight(const ir::Body& body) {
  return std::ranges::all_of(body, [](const ir::Stmt& stmt) {
    return stmt.is<ir::Assign>() || stmt.is<ir::Load>() || stmt.is<ir::Store>();
  });
}

// The processor looks ahead too little to overlap one such chunk with the next.
bool has_long_chain(const ir::Body& body) {
  constexpr int kLong = 12;
  absl::flat_hash_map<ir::VarId, int> depths;
  const auto depth_of = [&](const auto& self, const ir::Expr& expr) -> int {
    int deepest = expr->kind == ir::ExprKind::kVariable ? depths[expr->variable()] : 0;
    for (const ir::Expr& operand : expr->operands) deepest = std::max(deepest, self(self, operand));
    return deepest + (expr->kind == ir::ExprKind::kOperation && expr->type.is_float() ? 1 : 0);
  };
  // A call would spill the other chunks' values.
  if (ir::any_of<ir::ExprNode>(
          body, [](const ir::ExprNode& node) { return node.kind == ir::ExprKind::kMath; }))
    return false;
  return std::ranges::any_of(body, [&](const ir::Stmt& stmt) {
    const auto* assign = stmt.as<ir::Assign>();
    if (assign == nullptr) return false;
    const int depth = depth_of(depth_of, assign->value);
    depths[assign->target] = depth;
    return depth >= kLong;
  });
}

bool depends_on_row(const ir::Expr& expr, const ir::VariableSet& by_row) {
  return ir::any_of<ir::ExprNode>(expr, [&](const ir::ExprNode& node) {
    return node.kind == ir::ExprKind::kVariable ? by_row.contains(node.variable())
                                                : node.is_thread_id() && node.axis() == 1;
  });
}

// It only guides a choice, so one pass will do.
ir::VariableSet find_row_variables(const ir::Body& body) {
  ir::VariableSet by_row;
  ir::for_each<ir::Stmt>(body, [&](const ir::Stmt& stmt) {
    ir::for_each_operand(stmt, [&](const ir::Expr& operand) {
      if (const ir::VarId* id = ir::parts_of(stmt).target;
          id != nullptr && depends_on_row(operand, by_row))
        by_row.insert(*id);
    });
  });
  return by_row;
}

// Whether all its work is for threads that their ids alone pick, as in a tree reduction.
bool works_by_thread_id(const ir::Body& body) {
  ir::VariableSet fixed;
  const auto is_fixed = [&](const ir::Expr& expr) {
    return !ir::any_of<ir::ExprNode>(expr, [&](const ir::ExprNode& node) {
      if (node.kind == ir::ExprKind::kVariable) return !fixed.contains(node.variable());
      return node.kind == ir::ExprKind::kPosition && !node.is(ir::Position::kLocalId);
    });
  };
  return std::ranges::all_of(body,
                             [&](const ir::Stmt& stmt) {
                               const auto* assign = stmt.as<ir::Assign>();
                               if (assign != nullptr && is_fixed(assign->value))
                                 fixed.insert(assign->target);
                               const auto* branch = stmt.as<ir::If>();
                               return branch != nullptr
                                          ? is_fixed(branch->condition) && branch->else_body.empty()
                                          : assign != nullptr || stmt.is<ir::Load>();
                             }) &&
         ir::contains<ir::If>(body) && !ir::contains<ir::While>(body);
}

}  // namespace

void Emitter::emit_region(const ir::Stmt& region, absl::FunctionRef<void(Action)> for_each_group) {
  const ir::Body& body = region.as<ir::Block>()->body;
  ir::VariableSet results;
  ir::for_each_write(body, [&](ir::VarId id) {
    if (shapes_->liveness().live_after(region).contains(id)) results.insert(id);
  });
  const auto run = [&](std::span<Value* const> indices) {
    chunks_.resize(indices.size());
    Mask mask = nullptr;
    for_each_chunk([&] {
      mask = enter_chunk(indices[copy_]);
      shapes_->liveness().live_into(body).for_each([&](ir::VarId id) { transfer(id, false); });
      forget_idle_lanes(body, {});
    });
    indices.size() == 1 ? emit_versions(body, mask, true) : emit_interleaved(body);
    for_each_chunk([&] { results.for_each([&](ir::VarId id) { transfer(id, true); }); });
    constants_.clear();
  };

  const LaneLayout& layout = plan_.layout;
  const uint32_t count = layout.chunk_count();
  const size_t size = size_of(body);
  if (program_->is_hot && count <= kMaxSpecialisedChunks && size * count <= special_budget_ &&
      works_by_thread_id(body)) {
    special_budget_ -= size * count;
    return for_each_group([&] {
      for (uint32_t chunk = 0; chunk < count; ++chunk) run({{b_.getInt32(chunk)}});
    });
  }
  const uint32_t copies = copies_for(body);
  const bool stacks = copies > 1 && can_stack(copies);
  Value* rows = b_.CreateMul(group_size_[1], group_size_[2]);
  // A turn runs `copies` chunks. A strip is the turns that make up some whole rows.
  Value* const in_row =
      chunks_for(layout.by_rows ? group_size_[0] : b_.CreateMul(group_size_[0], rows));
  if (!layout.by_rows) rows = b_.getInt32(1);
  const bool has_strips = stacks || copies == 1;
  Value* const strips = has_strips ? b_.CreateUDiv(rows, b_.getInt32(copies)) : b_.getInt32(1);
  Value* const turns = has_strips ? in_row : b_.getInt32(count / copies);
  const auto take_turn = [&](Value* strip, Value* turn) {
    std::vector<Value*> indices;
    for (uint32_t copy = 0; copy < copies; ++copy) {
      Value* own = b_.CreateNUWAdd(b_.CreateNUWMul(has_strips ? strip : turn, b_.getInt32(copies)),
                                   b_.getInt32(copy));
      indices.push_back(has_strips ? b_.CreateNUWAdd(b_.CreateNUWMul(own, in_row), turn) : own);
    }
    place_ = {has_strips && layout.by_rows ? b_.CreateNUWMul(strip, b_.getInt32(copies)) : nullptr,
              turn};
    run(indices);
    place_ = {};
  };
  for_range(b_.getInt32(0), strips, [&](Value* strip) {
    for_each_group(
        [&] { for_range(b_.getInt32(0), turns, [&](Value* turn) { take_turn(strip, turn); }); });
  });
}

// Chunks that take turns statement by statement share loads, and hide each other's latencies.
uint32_t Emitter::copies_for(const ir::Body& body) {
  const size_t size = size_of(body);
  uint32_t copies = lanes_ > 16 && isa_ != VectorIsa::kAvx512 ? 2 : kUsualCopies;
  // The rows of a stencil share more, the more there are.
  if (isa_ == VectorIsa::kAvx512 && lanes_ <= 16 && can_stack(kMaxCopies) &&
      !ir::contains<ir::While>(body))
    copies = kMaxCopies;
  const bool has_own_arrays = std::ranges::count(program_->kernel.arrays,
                                                 ir::AddressSpace::kPrivate, &ir::Array::space) > 0;
  const auto is_costly_to_copy = [&](const ir::Stmt& stmt) {
    const ir::Expr* address = ir::parts_of(stmt).address;
    return stmt.is<ir::While>() ||
           (address != nullptr && !shapes_->is_uniform(*address) &&
            !shapes_->of(*address).steps_by(ir::accessed_type(stmt).size()));
  };
  if (!program_->is_hot || plan_.layout.has_tail() || plan_.layout.chunk_count() % copies != 0 ||
      has_own_arrays || size > interleaving_budget_ || size > kMaxInterleavedStatements ||
      (count_interleaved_loads(body) < kLoadsWorthInterleaving &&
       (!has_long_chain(body) || ir::any_of<ir::Stmt>(body, is_costly_to_copy))))
    return 1;
  interleaving_budget_ -= size;
  return copies;
}

// Chunks that lie one below the other tend to load the same.
bool Emitter::can_stack(size_t copies) const {
  const std::optional<ir::Extents>& size = plan_.layout.variant.group_size;
  return plan_.layout.by_rows && size && (*size)[1] % copies == 0;
}

// Several short streams from memory are slower than one long one, so the rows must share theirs.
bool Emitter::is_shared_loop(const ir::Stmt& stmt) const {
  const auto* loop = stmt.as<ir::While>();
  if (loop == nullptr || !is_straight(loop->body) || loop->body.size() > kMaxInterleavedLoop ||
      !can_stack(kUsualCopies))
    return false;
  const ir::VariableSet by_row = find_row_variables(program_->kernel.body);
  return std::ranges::all_of(loop->body, [&](const ir::Stmt& inner) {
    const auto* load = inner.as<ir::Load>();
    return load == nullptr || shapes_->of_variable(load->target).is_uniform() ||
           ir::root_of(load->address)->kind == ir::ExprKind::kArray ||
           !depends_on_row(load->address, by_row);
  });
}

size_t Emitter::count_interleaved_loads(const ir::Body& body) const {
  size_t loads = 0;
  for (const ir::Stmt& stmt : body) {
    // What takes several registers to load would only be spilt.
    if (const auto* load = stmt.as<ir::Load>();
        load != nullptr && shapes_->of(load->address).stride > load->type.size())
      continue;
    loads += is_shared_loop(stmt) ? kLoadsWorthInterleaving : stmt.is<ir::Load>() ? 1 : 0;
    if (is_choice_of_groups(stmt))
      ir::for_each_body(stmt, [&](const ir::Body& arm) { loads += count_interleaved_loads(arm); });
  }
  return loads;
}

bool Emitter::is_choice_of_groups(const ir::Stmt& stmt) const {
  return stmt.is<ir::If>() &&
         !ir::any_of<ir::ExprNode>(stmt.as<ir::If>()->condition, [&](const ir::ExprNode& node) {
           return node.kind == ir::ExprKind::kVariable ? !is_shared_by_group(node.variable())
                                                       : node.is_thread_id();
         });
}

void Emitter::for_each_chunk(Action action) {
  for (copy_ = 0; copy_ < chunks_.size(); ++copy_) action();
  copy_ = 0;
}

void Emitter::emit_interleaved(const ir::Body& body) {
  for (const ir::Stmt& stmt : body) {
    if (!shapes_->liveness().needed(stmt)) continue;
    if (const auto* branch = stmt.as<ir::If>(); is_choice_of_groups(stmt)) {
      if_else(
          evaluate(branch->condition).first, [&] { emit_interleaved(branch->then_body); },
          [&] { emit_interleaved(branch->else_body); });
      continue;
    }
    if (store_transposed(stmt)) continue;
    // Together for as long as all stay in the loop. Each then finishes it alone.
    const auto* loop = stmt.as<ir::While>();
    if (is_shared_loop(stmt)) {
      const auto all_go_on = [&] {
        Value* all = b_.getTrue();
        for_each_chunk([&] { all = b_.CreateAnd(surely_in_all_lanes(loop->condition), all); });
        return all;
      };
      if (!shapes_->diverges(stmt)) emit_whole_pieces(*loop, nullptr, true);
      loop_while(all_go_on, [&] { emit_interleaved(loop->body); });
    }
    for_each_chunk([&] { emit_statement(stmt, nullptr); });
  }
}

llvm::Value* Emitter::chunks_for(Value* threads) {
  return b_.CreateUDiv(b_.CreateAdd(threads, b_.getInt32(lanes_ - 1)), b_.getInt32(lanes_));
}

// Sets the thread ids, and returns the lanes that have a thread.
Mask Emitter::enter_chunk(Value* index) {
  const auto splat = [&](Value* value) { return b_.CreateVectorSplat(lanes_, value); };
  Value* steps = lane_offsets(b_.getInt32Ty(), Shape::linear(ir::kU32, 1));
  Value* exists = nullptr;
  chunks_[copy_].index = index;
  std::array<Value*, 3>& ids = chunks_[copy_].local_id;
  if (plan_.layout.by_rows) {
    Value* const in_row = chunks_for(group_size_[0]);
    const auto [row, column] =
        place_.row != nullptr ? place_
                              : Place{b_.CreateUDiv(index, in_row), b_.CreateURem(index, in_row)};
    ids = {b_.CreateMul(column, b_.getInt32(lanes_)), b_.CreateURem(row, group_size_[1]),
           b_.CreateUDiv(row, group_size_[1])};
    exists = b_.CreateICmpULT(b_.CreateAdd(splat(ids[0]), steps), splat(group_size_[0]));
    if (copy_ > 0 && can_stack(chunks_.size())) {
      ids = chunks_[0].local_id;
      ids[1] = b_.CreateNUWAdd(ids[1], b_.getInt32(copy_));
    }
  } else {
    Value* rest = b_.CreateAdd(splat(b_.CreateMul(index, b_.getInt32(lanes_))), steps);
    for (int axis = 0; axis < 3; ++axis) {
      ids[axis] = b_.CreateURem(rest, splat(group_size_[axis]));
      rest = b_.CreateUDiv(rest, splat(group_size_[axis]));
    }
    exists = b_.CreateIsNull(rest);
  }
  return plan_.layout.has_tail() ? exists : nullptr;
}

// Moves a thread's variable between the running chunk and its place between regions.
void Emitter::transfer(ir::VarId id, bool saves) {
  if (is_shared_by_group(id)) return;
  Slots& slots = slots_of(id);
  for (size_t part = 0; part < slots.size(); ++part) {
    const Slot& slot = slots[part];
    if (slot.type == nullptr) continue;
    Value*& all = saved_[id][part];
    if (all == nullptr)
      all =
          reserve(module_.getDataLayout().getTypeAllocSize(slot.type) * plan_.layout.chunk_count());
    Value* saved = b_.CreateGEP(slot.type, all, chunks_[copy_].index);
    Value* value = b_.CreateAlignedLoad(slot.type, saves ? slot.current : saved, llvm::Align(1));
    b_.CreateAlignedStore(value, saves ? saved : slot.current, llvm::Align(1));
  }
}

}  // namespace sarek::backends::cpu
