#include "ir/passes/grid_barriers.h"

#include "ir/analysis/invariants.h"
#include "ir/analysis/liveness.h"
#include "ir/analysis/uniformity.h"
#include "ir/passes/passes.h"
#include "ir/passes/warps.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

constexpr uint64_t kHeaderBytes = 16;  // The marks, for each parity of rounds.

bool is_grid_barrier(const Stmt& stmt) {
  return stmt.is<Barrier>() && stmt.as<Barrier>()->spans_grid;
}

Expr product_of(Position which) {
  return binary(Op::kMul, binary(Op::kMul, position(which, 0), position(which, 1)),
                position(which, 2));
}

Expr linear_group_id() {
  Expr id = position(Position::kGroupId, 2);
  for (const int axis : {1, 0})
    id = binary(Op::kAdd, binary(Op::kMul, id, position(Position::kGroupCount, axis)),
                position(Position::kGroupId, axis));
  return id;
}

// The state, the round and the dynamic bytes.
std::array<Expr, 3> add_grid_parameters(Kernel& kernel) {
  const auto first = static_cast<VarId>(kernel.parameters.size());
  append_parameters(kernel,
                    {{kernel.add_variable("grid_state", pointer_to(AddressSpace::kGlobal)), {}},
                     {kernel.add_variable("round", kU32), {}},
                     {kernel.add_variable("dynamic_bytes", kU32), {}}});
  return {kernel.read(first), kernel.read(first + 1), kernel.read(first + 2)};
}

// Each barrier has a number from 1. While `point_` is one of those, the thread is on its way there,
// and skips all else.
class GridSplitter {
 public:
  // An array's address does not outlive its launch, so none may be kept.
  explicit GridSplitter(Kernel kernel)
      : form_{flatten_pointers(std::move(kernel)), {}}, kernel_(form_.kernel) {}

  GridForm run() {
    const std::array parameters = add_grid_parameters(kernel_);
    std::tie(state_, round_, dynamic_bytes_) =
        std::tie(parameters[0], parameters[1], parameters[2]);
    find_live_variables();
    point_ = fresh(kU32);
    suspension_ = unused_label(kernel_.body);
    Body body = resumable(std::move(kernel_.body));
    body.push_back({Return{}});
    if (!repeats_) form_.rounds.count = count_ + 1;

    const Expr next = binary(Op::kAdd, round_, word(1));
    Body save = {{Barrier{}}};
    Body restore;
    // A group's own cell has the round in which it goes on, and the barrier from which.
    const Expr header = offset(state_, binary(Op::kAnd, next, word(1)), 8);
    const Expr own_round = offset(offset(state_, word(kHeaderBytes / 8), 8), linear_group_id(), 8);
    const Expr own_point = offset(own_round, word(1), 4);
    const auto publish = [&](const Expr& address, const Expr& value) {
      return Stmt{Atomic{fresh(kU32)->variable(), AtomicOp::kExchange, address, value, nullptr}};
    };
    save.push_back(
        {If{may_part_ ? boolean(true) : binary(Op::kEq, linear_thread_id(), word(0)),
            {publish(header, next), publish(own_round, next), publish(own_point, point_)},
            {}}});
    const Expr mark = fresh(kU32);
    append(restore, {{Load{mark->variable(), kU32, own_round, {4}}},
                     {If{binary(Op::kNe, mark, round_), {{Return{}}}, {}}},
                     {Load{point_->variable(), kU32, own_point, {4}}}});
    Body revival;
    if (may_part_) {
      const Expr cell = next_cell(kU32, 1, word(0));
      const Expr alive = fresh(kU32);
      save.push_back({Store{cell, next, {4}}});
      append(revival, {{Load{alive->variable(), kU32, cell, {4}}},
                       {If{binary(Op::kNe, alive, round_), {{Return{}}}, {}}}});
    }
    keep_variables(save, revival);
    Body start = keep_shared_memory(save, restore);
    append(restore, std::move(revival));
    start.push_back({If{binary(Op::kNe, round_, word(0)), std::move(restore), {}}});
    // Outside the branch, where some drivers cannot compile it.
    if (form_.rounds.bytes_for_group != 0 || form_.rounds.keeps_dynamic_memory)
      start.push_back({Barrier{false}});
    start.push_back({Block{suspension_, std::move(body)}});
    append(start, std::move(save));
    kernel_.body = std::move(start);
    kernel_ = clean_up(std::move(kernel_), Folding::kIntegersOnly);
    kernel_.is_round = true;
    return std::move(form_);
  }

 private:
  Expr fresh(Type type) { return kernel_.read(kernel_.add_variable("", type)); }

  // And how the barriers lie.
  void find_live_variables() {
    rewrite_statements(kernel_.body, [](Stmt stmt, Body& out) {
      out.push_back(is_grid_barrier(stmt) ? Stmt{If{boolean(true), {std::move(stmt)}, {}}}
                                          : std::move(stmt));
    });
    const Liveness liveness = Liveness::of_effects(kernel_.body);
    const Invariants invariants(kernel_);
    const Uniformity group(kernel_, kernel_.body, GroupLattice{[](const Stmt&) { return false; }},
                           Among::kReaders);
    VariableSet live;
    for_each<Stmt>(kernel_.body, [&](const Stmt& stmt) {
      repeats_ |= stmt.is<While>() && any_of<Stmt>(stmt, is_grid_barrier);
      const auto* around = stmt.as<If>();
      if (around == nullptr || around->then_body.size() != 1 ||
          !is_grid_barrier(around->then_body[0]) || !liveness.needed(stmt))
        return;
      live.insert_all(liveness.live_after(stmt));
      may_part_ |= group.is_partial(stmt);
    });
    for (const VarId id : invariants.order)
      recomputed_.push_back({Assign{id, invariants.definition[id]}});
    for (auto id = static_cast<VarId>(kernel_.parameters.size()); id < kernel_.variables.size();
         ++id) {
      if (live.contains(id) && !invariants.definition[id]) kept_.push_back(kernel_.read(id));
    }
  }

  Expr after_groups_cells() const {
    return offset(offset(state_, word(kHeaderBytes / 8), 8), product_of(Position::kGroupCount), 8);
  }

  Body resumable(Body body) {
    const Expr is_there = binary(Op::kEq, point_, word(0));
    Body out;
    Body skipped;
    for (Stmt& stmt : body) {
      if (!any_of<Stmt>(stmt, is_grid_barrier)) {
        skipped.push_back(std::move(stmt));
        continue;
      }
      out.push_back({If{is_there, std::exchange(skipped, {}), {}}});
      if (stmt.is<Barrier>()) {
        const Expr own = word(++count_);
        out.push_back({If{is_there, {{Assign{point_->variable(), own}}, {Exit{suspension_}}}, {}}});
        out.push_back(
            {If{binary(Op::kEq, point_, own), {{Assign{point_->variable(), word(0)}}}, {}}});
        continue;
      }
      if (auto* branch = stmt.as<If>()) {
        branch->then_body = resumable(std::move(branch->then_body));
        branch->condition =
            select(is_there, branch->condition, binary(Op::kLe, point_, word(count_)));
        branch->else_body = resumable(std::move(branch->else_body));
      } else {
        for_each_body(stmt, [&](Body& inner) { inner = resumable(std::move(inner)); });
      }
      if (auto* loop = stmt.as<While>())
        loop->condition = select(is_there, loop->condition, boolean(true));
      out.push_back({If{binary(Op::kLe, point_, word(count_)), {std::move(stmt)}, {}}});
    }
    // The barrier that is sought may lie further on.
    if (!skipped.empty()) out.push_back({If{is_there, std::move(skipped), {}}});
    return out;
  }

  // Neighbouring threads have neighbouring cells.
  Expr next_cell(Type type, uint64_t count, const Expr& index) {
    const Expr threads =
        binary(Op::kMul, product_of(Position::kGroupCount), product_of(Position::kGroupSize));
    const Expr thread =
        binary(Op::kAdd, binary(Op::kMul, linear_group_id(), product_of(Position::kGroupSize)),
               linear_thread_id());
    const Expr first =
        offset(after_groups_cells(),
               binary(Op::kMul, threads, word(form_.rounds.bytes_for_thread / 8)), 8);
    form_.rounds.bytes_for_thread += (count * type.size() + 7) / 8 * 8;
    return offset(first, binary(Op::kAdd, binary(Op::kMul, index, threads), thread), type.size());
  }

  Body copy_loop(const Expr& index, const Expr& first, const Expr& end, const Expr& step, Type type,
                 const Expr& to, const Expr& from) {
    const Expr value = fresh(type);
    const MemoryAttributes aligned{static_cast<uint32_t>(type.size())};
    return {{Assign{index->variable(), first}},
            {While{binary(Op::kLt, index, end),
                   {{Load{value->variable(), type, from, aligned}},
                    {Store{to, value, aligned}},
                    {Assign{index->variable(), binary(Op::kAdd, index, step)}}}}}};
  }

  void keep_variables(Body& save, Body& restore) {
    for (const Expr& variable : kept_) {
      const Type own = variable->type;
      const Type type = own.size() >= 4 ? own : kU32;
      const MemoryAttributes aligned{static_cast<uint32_t>(type.size())};
      const Expr cell = next_cell(type, 1, word(0));
      const Expr loaded = fresh(type);
      save.push_back(
          {Store{cell, convert(type, own == kF16 ? bitcast(kU16, variable) : variable), aligned}});
      append(restore,
             {{Load{loaded->variable(), type, cell, aligned}},
              {Assign{variable->variable(),
                      own == kF16 ? bitcast(kF16, convert(kU16, loaded)) : convert(own, loaded)}}});
    }
    append(restore, std::move(recomputed_));
    for (ArrayId id = 0; id < kernel_.arrays.size(); ++id) {
      const Array array = kernel_.arrays[id];
      if (array.space != AddressSpace::kPrivate) continue;
      const Expr index = fresh(kU32);
      const Expr cell = next_cell(array.element, array.count, index);
      const Expr element = offset(array_address(array.space, id), index, array.element.size());
      append(save,
             copy_loop(index, word(0), word(array.count), word(1), array.element, cell, element));
      append(restore,
             copy_loop(index, word(0), word(array.count), word(1), array.element, element, cell));
    }
  }

  // Returns what a round must start with. If some threads may have ended, those that are left
  // count themselves.
  Body keep_shared_memory(Body& save, Body& restore) {
    std::vector<ArrayId> shared;
    for (ArrayId id = 0; id < kernel_.arrays.size(); ++id) {
      const Array& array = kernel_.arrays[id];
      if (array.space != AddressSpace::kShared ||
          (array.is_dynamic() && std::exchange(form_.rounds.keeps_dynamic_memory, true)))
        continue;
      shared.push_back(id);
      form_.rounds.bytes_for_group += (array.bytes() + 7) / 8 * 8;
    }
    if (shared.empty()) return {};
    Expr rank = linear_thread_id();
    Expr threads = product_of(Position::kGroupSize);
    Body start;
    if (may_part_) {
      const Expr counter = array_address(AddressSpace::kShared, kernel_.arrays.size());
      kernel_.arrays.push_back({"threads_left", AddressSpace::kShared, kU32, 1});
      start = {{If{binary(Op::kEq, rank, word(0)), {{Store{counter, word(0), {4}}}}, {}}}};
      std::tie(rank, threads) = std::pair(fresh(kU32), fresh(kU32));
      append(save, {{Atomic{rank->variable(), AtomicOp::kAdd, counter, word(1), nullptr}},
                    {Barrier{false}},
                    {Load{threads->variable(), kU32, counter, {4}}}});
    }
    const Expr dynamic_cells = binary(Op::kShr, dynamic_bytes_, word(3));
    const Expr cells = binary(Op::kAdd, word(form_.rounds.bytes_for_group / 8),
                              form_.rounds.keeps_dynamic_memory ? dynamic_cells : word(0));
    const Expr all_threads =
        binary(Op::kMul, product_of(Position::kGroupCount), product_of(Position::kGroupSize));
    Expr room =
        offset(offset(after_groups_cells(),
                      binary(Op::kMul, all_threads, word(form_.rounds.bytes_for_thread / 8)), 8),
               binary(Op::kMul, linear_group_id(), cells), 8);
    for (const ArrayId id : shared) {
      const Array array = kernel_.arrays[id];
      const int size = array.element.size();
      const Expr index = fresh(kU32);
      const Expr count =
          array.is_dynamic() ? binary(Op::kDiv, dynamic_bytes_, word(size)) : word(array.count);
      const Expr cell = offset(room, index, size);
      const Expr element = offset(array_address(array.space, id), index, size);
      append(save, copy_loop(index, rank, count, threads, array.element, cell, element));
      append(restore, copy_loop(index, linear_thread_id(), count, product_of(Position::kGroupSize),
                                array.element, element, cell));
      room = offset(room, array.is_dynamic() ? dynamic_cells : word((array.bytes() + 7) / 8), 8);
    }
    return start;
  }

  GridForm form_;
  Kernel& kernel_;
  Expr state_;
  Expr round_;
  Expr dynamic_bytes_;
  Expr point_;
  Label suspension_ = 0;   // Of the block that a thread leaves at a barrier.
  uint32_t count_ = 0;     // Of the barriers so far.
  bool repeats_ = false;   // One is in a loop.
  bool may_part_ = false;  // Not all of a group's threads may reach one.
  std::vector<Expr> kept_;
  Body recomputed_;
};

// One thread of each group adds to the counter, and the sum of all flips its top bit. That thread
// is the first to come, since any may have ended.
GridForm with_resident_groups(Kernel kernel) {
  const Expr counter = add_grid_parameters(kernel)[0];
  const Expr claim = array_address(AddressSpace::kShared, kernel.arrays.size());
  kernel.arrays.push_back({"is_claimed", AddressSpace::kShared, kU32, 1});
  const Uniformity group(kernel, kernel.body, GroupLattice{[](const Stmt&) { return false; }},
                         Among::kReaders);
  const bool may_part = any_of<Stmt>(kernel.body, [&](const Stmt& stmt) {
    return is_grid_barrier(stmt) && group.is_partial(stmt);
  });
  const Expr share =
      select(binary(Op::kEq, linear_group_id(), word(0)),
             binary(Op::kSub, word(0x80000001), product_of(Position::kGroupCount)), word(1));
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (!is_grid_barrier(stmt)) return out.push_back(std::move(stmt));
    Prelude steps(kernel, stmt.location);
    const auto fresh = [&] { return kernel.read(kernel.add_variable("", kU32)); };
    const Expr rank = may_part ? fresh() : linear_thread_id();
    const Expr before = fresh();
    const Expr now = fresh();
    if (may_part)
      steps.emit(Atomic{fresh()->variable(), AtomicOp::kExchange, claim, word(0), nullptr});
    steps.emit(Barrier{});
    if (may_part)
      steps.emit(Atomic{rank->variable(), AtomicOp::kExchange, claim, word(1), nullptr});
    steps.emit(If{binary(Op::kEq, rank, word(0)),
                  {{Fence{}},
                   {Atomic{before->variable(), AtomicOp::kAdd, counter, share, nullptr}},
                   {Assign{now->variable(), before}},
                   {While{binary(Op::kLt, binary(Op::kXor, before, now), word(0x80000000)),
                          {{Load{now->variable(), kU32, counter, {4, true}}}}}},
                   {Fence{}}},
                  {}});
    steps.emit(Barrier{});
    append(out, std::move(steps.body));
  });
  kernel.is_cooperative = true;
  return {remove_dead_code(std::move(kernel)), {1}};
}

}  // namespace

uint64_t GridRounds::state_bytes(const Geometry& geometry) const {
  const uint64_t dynamic = keeps_dynamic_memory ? dynamic_bytes(geometry) : 0;
  return kHeaderBytes + static_cast<uint64_t>(geometry.thread_count()) * bytes_for_thread +
         static_cast<uint64_t>(product(geometry.groups)) * (8 + bytes_for_group + dynamic);
}

GridForm without_grid_barriers(Kernel kernel, bool are_resident) {
  return are_resident ? with_resident_groups(std::move(kernel))
                      : GridSplitter(std::move(kernel)).run();
}

}  // namespace sarek::ir
