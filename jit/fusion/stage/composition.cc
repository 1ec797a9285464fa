#include "jit/fusion/stage/composition.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/analysis/liveness.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"
#include "jit/fusion/stage/overlay.h"

namespace sarek::jit {

using ir::Body;
using ir::Expr;
using ir::Op;
using ir::Position;
using ir::Stmt;
using ir::VarId;

Positions Positions::in_only_group(const Expr& index, const ir::Extents& threads) {
  Positions own{coordinates_of(index, threads)};
  for (const int axis : {0, 1, 2}) {
    own.group[axis] = ir::word(0);
    own.size[axis] = ir::word(threads[axis]);
    own.count[axis] = ir::word(1);
    own.global[axis] = ir::convert(ir::kU64, own.local[axis]);
  }
  return own;
}

const Expr& Positions::of(Position which, int axis) const {
  switch (which) {
    case Position::kLocalId: return local[axis];
    case Position::kGroupId: return group[axis];
    case Position::kGroupSize: return size[axis];
    case Position::kGroupCount: return count[axis];
    case Position::kGlobalId: break;
  }
  return global[axis];
}

Positions Positions::at(const Axes& id, const ir::Extents& threads) const {
  Positions placed = *this;
  for (const int axis : {0, 1, 2}) {
    placed.global[axis] = ir::convert(ir::kU64, id[axis]);
    const auto split = [&](Op op) {
      return ir::convert(
          ir::kU32, ir::binary(op, placed.global[axis], ir::constant(ir::kU64, threads[axis])));
    };
    placed.local[axis] = split(Op::kRem);
    placed.group[axis] = split(Op::kDiv);
  }
  return placed;
}

struct Inliner::Copy {
  size_t operand;
  const Options& options;
  VarId first_local;
  ir::Label first_label;
  ir::Label end;  // Where its return goes.
};

Inliner::Inliner(std::vector<const Kernel*> operands, std::span<const ir::Variable> extras)
    : operands_(std::move(operands)), first_arrays_(operands_.size()) {
  for (const Kernel* operand : operands_) {
    const ir::Kernel& source = operand->ir;
    absl::StrAppend(&kernel.name, first_parameters_.empty() ? "" : "+", source.name);
    first_parameters_.push_back(static_cast<VarId>(kernel.parameters.size()));
    // `restrict` can stay: the emitters pass it on only where it holds for the launch and the
    // kernel.
    for (VarId id = 0; id < source.parameters.size(); ++id)
      kernel.add_parameter(source.variables[id].name, source.variables[id].type,
                           {.pointee = source.parameters[id].pointee,
                            .is_restrict = source.parameters[id].is_restrict,
                            .constant_bytes = source.parameters[id].constant_bytes});
  }
  for (const ir::Variable& extra : extras) kernel.add_parameter(extra.name, extra.type);
}

Expr Inliner::hold(const std::string& name, Expr value, Body& out) {
  const VarId id = kernel.add_variable(name, value->type);
  out.push_back({ir::Assign{id, std::move(value)}});
  return kernel.read(id);
}

Expr Inliner::hold_element(const Stmt& access, const Expr& shift, Body& out, int width) {
  Expr index = ir::distance_from_root(*ir::parts_of(access).address,
                                      ir::accessed_type(access).size() * int64_t{width});
  if (shift) index = ir::binary(Op::kSub, ir::convert(shift->type, index), shift);
  // In the index's own type, a kernel's conversion of its id back to that type cancels.
  if (index->kind == ir::ExprKind::kConvert) index = Expr(index->operands[0]);
  return hold("element", std::move(index), out);
}

// A half may be held widened, which would not keep an integer's bits.
Expr Inliner::add_keeper(const std::string& name, ir::Type type) {
  return kernel.read(kernel.add_variable(name, type == ir::kF16 ? ir::kU16 : type));
}

void Inliner::share_out(const Expr& index, uint32_t step, uint32_t count,
                        absl::FunctionRef<Body(const Expr&)> work, Body& out) {
  const Expr item = hold("item", index, out);
  const Expr exists = ir::binary(Op::kLt, item, ir::word(count));
  Body body = work(item);
  if (count == step) return ir::append(out, std::move(body));
  if (count < step) return out.push_back({ir::If{exists, std::move(body), {}}});
  body.push_back({ir::Assign{item->variable(), ir::binary(Op::kAdd, item, ir::word(step))}});
  out.push_back({ir::While{exists, std::move(body)}});
}

void Inliner::overlay_operands() {
  std::vector<ArrayRange> ranges;
  for (size_t index = 0; index < operands_.size(); ++index) {
    if (const std::optional<ir::ArrayId> first = first_arrays_[index])
      ranges.push_back({*first, *first + static_cast<uint32_t>(operand(index).ir.arrays.size())});
  }
  overlay_arrays(kernel, ranges);
}

Body Inliner::copy(size_t index, const Options& options) {
  const ir::Kernel& source = operand(index).ir;
  if (!first_arrays_[index]) {
    first_arrays_[index] = static_cast<ir::ArrayId>(kernel.arrays.size());
    kernel.arrays.insert(kernel.arrays.end(), source.arrays.begin(), source.arrays.end());
  }
  const Copy copy{index, options, static_cast<VarId>(kernel.variables.size()), next_label_,
                  next_label_ + ir::unused_label(source.body)};
  next_label_ = copy.end + 1;
  kernel.variables.insert(kernel.variables.end(),
                          source.variables.begin() + std::ssize(source.parameters),
                          source.variables.end());
  Body body = copy_body(copy, ir::initial_zeros(source));
  ir::append(body, copy_body(copy, source.body));
  return options.may_return ? body : Body{{ir::Block{copy.end, std::move(body)}}};
}

Body Inliner::copy_body(const Copy& copy, const Body& body) {
  const Kernel& source = operand(copy.operand);
  const Options& options = copy.options;
  const auto local = [&](VarId id) {
    return static_cast<VarId>(copy.first_local + id - source.ir.parameters.size());
  };
  const auto rule = [&](const Expr& node) {
    if (node->kind == ir::ExprKind::kArray)
      return ir::array_address(node->type.space, *first_arrays_[copy.operand] + node->array());
    if (node->kind == ir::ExprKind::kPosition &&
        options.positions.of(node->position(), node->axis()))
      return options.positions.of(node->position(), node->axis());
    if (node->kind != ir::ExprKind::kVariable) return node;
    const VarId id = node->variable();
    if (!source.ir.is_parameter(id)) return kernel.read(local(id));
    return options.arguments.empty() ? parameter(copy.operand, id) : options.arguments[id];
  };
  Body out;
  for (const Stmt& original : body) {
    Stmt stmt = original;
    if (stmt.location.line != 0)
      stmt.location.file = kernel.add_file(source.ir.files[stmt.location.file]);
    ir::for_each_operand(stmt, [&](Expr& operand) { operand = ir::rewrite(operand, rule); });
    const ir::Parts<Stmt> parts = ir::parts_of(stmt);
    if (parts.target != nullptr) *parts.target = local(*parts.target);
    for (const int side : {0, 1}) {
      if (parts.bodies[side] != nullptr)
        *parts.bodies[side] = copy_body(copy, *ir::parts_of(original).bodies[side]);
    }
    if (auto* block = stmt.as<ir::Block>()) block->label += copy.first_label;
    if (auto* exit = stmt.as<ir::Exit>()) exit->label += copy.first_label;
    if (stmt.is<ir::Return>() && !options.may_return) stmt.node = ir::Exit{copy.end};

    const auto access = options.on_access && parts.address != nullptr
                            ? std::ranges::find(source.accesses, &original, &ir::Access::stmt)
                            : source.accesses.end();
    if (access == source.accesses.end()) {
      out.push_back(std::move(stmt));
    } else {
      options.on_access(access - source.accesses.begin(), std::move(stmt), out);
    }
  }
  return out;
}

Composition::Composition(LazyKernels& lazy_kernels, Writing writing,
                         std::span<const StagePtr> operands)
    : stage{nullptr, {}, operands.front()->groups, operands.front()->threads, 0, {}},
      lazy_kernels_(lazy_kernels),
      key_{static_cast<uint64_t>(writing), operands.size()} {
  for (const StagePtr& operand : operands) {
    operands_.push_back(operand->lazy_kernel);
    note(operand->lazy_kernel->id);
    stage.arguments.insert(stage.arguments.end(), operand->arguments.begin(),
                           operand->arguments.end());
    stage.members |= operand->members;
    stage.demands += operand->demands;
  }
}

Expr Composition::add_parameter(const char* name, ir::Type type, Argument argument) {
  extras_.push_back({name, type});
  stage.arguments.push_back(std::move(argument));
  stage.demands.parameter_bytes += 8;
  Expr parameter = ir::variable(type, static_cast<VarId>(stage.arguments.size() - 1));
  note(parameter);
  return parameter;
}

Expr Composition::pass(const char* name, ir::Type type, ir::affine::Formula value) {
  return add_parameter(name, type,
                       {0, 0, std::make_shared<const ir::affine::Formula>(std::move(value))});
}

Expr Composition::pass_counter(uint32_t member) {
  return add_parameter("counter", ir::pointer_to(ir::AddressSpace::kGlobal),
                       {member, Argument::kCounter});
}

Expr Composition::pass_unless_trivial(const char* name, ir::Type type,
                                      const ir::affine::Formula& value) {
  if (!value.terms.empty() || ir::magnitude(value.constant) > 1) return pass(name, type, value);
  return ir::constant(type, static_cast<uint64_t>(value.constant));
}

Positions Composition::pass_extents(const Stage& operand) {
  const ir::Kernel& kernel = operand.kernel().ir;
  Positions positions;
  for (const int axis : {0, 1, 2}) {
    if (reads_position(kernel, Position::kGroupSize, axis))
      positions.size[axis] = pass("group_size", ir::kU32, {{}, operand.threads[axis]});
    if (reads_position(kernel, Position::kGroupCount, axis))
      positions.count[axis] = pass("group_count", ir::kU32, operand.groups[axis]);
    const bool splits = reads_position(kernel, Position::kLocalId, axis) ||
                        reads_position(kernel, Position::kGroupId, axis);
    note(splits ? operand.threads[axis] : 0);
  }
  return positions;
}

bool Composition::overlay(std::span<const StagePtr> operands) {
  overlays_ = plan_overlay(lazy_kernels_.engine->info(), operands, stage.threads, stage.demands);
  note(overlays_ ? 1 : 0);
  return overlays_;
}

void Composition::note(const Expr& expr) {
  if (!expr) return note(~uint64_t{0});
  ir::for_each<ir::ExprNode>(expr, [&](const ir::ExprNode& node) {
    note(static_cast<uint64_t>(node.kind) << 8 | static_cast<uint64_t>(node.type.kind));
    note(node.payload);
  });
}

void Composition::note(const Positions& positions) {
  for (const Axes* axes :
       {&positions.local, &positions.group, &positions.size, &positions.count, &positions.global}) {
    for (const Expr& expr : *axes) note(expr);
  }
}

StagePtr Composition::finish(std::function<Body(Inliner&)> write) && {
  stage.lazy_kernel =
      lazy_kernels_.find(key_, [operands = std::move(operands_), extras = std::move(extras_),
                                write = std::move(write), overlays = overlays_] {
        std::vector<const Kernel*> kernels;
        kernels.reserve(operands.size());
        for (const auto& operand : operands) kernels.push_back(operand->kernel().get());
        Inliner inliner(std::move(kernels), extras);
        if (operands.size() == 1) inliner.kernel.bounds = inliner.operand(0).ir.bounds;
        inliner.kernel.body = write(inliner);
        if (overlays) inliner.overlay_operands();
        return ir::clean_up(std::move(inliner.kernel), ir::Folding::kIntegersOnly);
      });
  return std::make_shared<const Stage>(std::move(stage));
}

Body without_guards(Body body, VarId reached) {
  ir::rewrite_statements(body, [&](Stmt stmt, Body& out) {
    Body* taken = nullptr;
    ir::for_each_body(stmt, [&](Body& arm) {
      ir::for_each_write(arm, [&](VarId id) { taken = id == reached ? &arm : taken; });
    });
    if (stmt.is<ir::If>() && taken != nullptr) return ir::append(out, std::move(*taken));
    out.push_back(std::move(stmt));
  });
  return body;
}

bool steps_by_whole_elements(const ir::Access& access) {
  for (Expr step = *ir::parts_of(*access.stmt).address; !step->operands.empty();
       step = Expr(step->operands[0])) {
    if (step->kind == ir::ExprKind::kOffset && step->scale() % access.type.size() != 0)
      return false;
  }
  return true;
}

Axes coordinates_of(Expr index, const Axes& extents) {
  Axes ids = {ir::word(0), ir::word(0), ir::word(0)};
  const int top = extents[2] ? 2 : extents[1] ? 1 : 0;
  for (int axis = 0; axis < top; ++axis) {
    if (!extents[axis]) continue;
    ids[axis] = ir::binary(Op::kRem, index, extents[axis]);
    index = ir::binary(Op::kDiv, index, extents[axis]);
  }
  ids[top] = std::move(index);
  return ids;
}

Axes coordinates_of(Expr index, const ir::Extents& extents) {
  Axes sizes;
  for (const int axis : {0, 1, 2}) {
    if (extents[axis] > 1) sizes[axis] = ir::word(extents[axis]);
  }
  return coordinates_of(std::move(index), sizes);
}

Expr local_index(const ir::Extents& threads) {
  Expr index = ir::position(Position::kLocalId, 0);
  uint32_t weight = threads[0];
  for (const int axis : {1, 2}) {
    if (threads[axis] > 1)
      index = ir::binary(
          Op::kAdd, index,
          ir::binary(Op::kMul, ir::position(Position::kLocalId, axis), ir::word(weight)));
    weight *= threads[axis];
  }
  return index;
}

bool divides_integers(const ir::Kernel& kernel) {
  return ir::any_of<ir::ExprNode>(kernel.body, [](const ir::ExprNode& node) {
    return node.type.is_integer() && (node.is(Op::kDiv) || node.is(Op::kRem));
  });
}

bool reads_position(const ir::Kernel& kernel, Position which, int axis) {
  return ir::any_of<ir::ExprNode>(
      kernel.body, [&](const ir::ExprNode& node) { return node.is(which) && node.axis() == axis; });
}

}  // namespace sarek::jit
