#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/fold.h"
#include "ir/liveness.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"
#include "jit/rules/epilogue.h"

namespace sarek::jit {
namespace {

using ir::Body;
using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::VarId;
using Source = ParameterSource::Kind;

class Rewriter {
 public:
  Rewriter(Members members, const EpiloguePlan& plan, const RemovedStores& removed)
      : members_(members), plan_(plan), removed_(removed), parameters_(members.size()) {}

  FusedIr run() && {
    for (size_t member = 0; member < members_.size(); ++member) declare(member);
    for (size_t anchor = 0; anchor < plan_.anchors.size(); ++anchor) {
      shifts_.push_back(add_parameter("shift", ir::kI64, {Source::kShift, 0, anchor}));
    }
    fused_.bounds = source_of(0).bounds;
    Copy head = start_copy(0, nullptr);
    fused_.body = copy_body(head, source_of(0).body);

    FusedIr result{ir::clean_up(std::move(fused_), ir::Folding::kIntegersOnly), {}};
    for (const VarId id : ir::remove_unused_parameters(result.kernel))
      result.sources.push_back(sources_[id]);
    return result;
  }

 private:
  struct Parameters {
    VarId first_argument;
    Expr group_size;
    Expr group_count;
    Expr thread_count;
    ir::ArrayId first_array;
  };

  // One copy of a member's body. Each has variables and labels of its own.
  struct Copy {
    size_t member;
    Expr thread;  // Its global id. Null for the head, which keeps the launch's.
    VarId first_local;
    ir::Label first_label;
    ir::Label end;  // Where its return goes.
  };

  const ir::Kernel& source_of(size_t member) const { return members_[member]->kernel->ir; }

  Expr add_parameter(const std::string& name, ir::Type type, ParameterSource source,
                     ir::Parameter traits = {}) {
    sources_.push_back(source);
    return fused_.read(fused_.add_parameter(name, type, traits));
  }

  void declare(size_t member) {
    const ir::Kernel& source = source_of(member);
    absl::StrAppend(&fused_.name, member == 0 ? "" : "+", source.name);
    Parameters& own = parameters_[member];
    own.first_argument = static_cast<VarId>(fused_.variables.size());
    for (VarId id = 0; id < source.parameters.size(); ++id) {
      // Members share buffers, so none of the pointers is restrict any more.
      add_parameter(source.variables[id].name, source.variables[id].type,
                    {Source::kArgument, member, id}, {source.parameters[id].pointee});
    }
    own.group_size = add_parameter("group_size", ir::kU32, {Source::kGroupSize, member, 0});
    own.group_count = add_parameter("group_count", ir::kU32, {Source::kGroupCount, member, 0});
    own.thread_count = add_parameter("thread_count", ir::kU64, {Source::kThreadCount, member, 0});
    own.first_array = static_cast<ir::ArrayId>(fused_.arrays.size());
    fused_.arrays.insert(fused_.arrays.end(), source.arrays.begin(), source.arrays.end());
  }

  Copy start_copy(size_t member, Expr thread) {
    const ir::Kernel& source = source_of(member);
    const Copy copy{member, std::move(thread), static_cast<VarId>(fused_.variables.size()),
                    next_label_, next_label_ + ir::unused_label(source.body)};
    next_label_ = copy.end + 1;
    fused_.variables.insert(fused_.variables.end(),
                            source.variables.begin() + std::ssize(source.parameters),
                            source.variables.end());
    return copy;
  }

  VarId renamed(const Copy& copy, VarId id) const {
    const auto count = static_cast<VarId>(source_of(copy.member).parameters.size());
    return id < count ? parameters_[copy.member].first_argument + id
                      : copy.first_local + id - count;
  }

  // What a member's thread sees of its own launch, which has one dimension.
  Expr own_position(const Copy& copy, const ir::ExprNode& node) const {
    const Parameters& own = parameters_[copy.member];
    const bool is_extent = node.is(ir::Position::kGroupSize) || node.is(ir::Position::kGroupCount);
    if (node.axis() != 0) return ir::constant(node.type, is_extent ? 1 : 0);
    const auto split = [&](Op op) {
      return ir::convert(ir::kU32,
                         ir::binary(op, copy.thread, ir::convert(ir::kU64, own.group_size)));
    };
    switch (node.position()) {
      case ir::Position::kLocalId: return split(Op::kRem);
      case ir::Position::kGroupId: return split(Op::kDiv);
      case ir::Position::kGroupSize: return own.group_size;
      case ir::Position::kGroupCount: return own.group_count;
      case ir::Position::kGlobalId: break;
    }
    return copy.thread;
  }

  Expr copy_expression(const Copy& copy, const Expr& expr) const {
    return ir::rewrite(expr, [&](const Expr& node) {
      if (node->kind == ir::ExprKind::kVariable)
        return ir::variable(node->type, renamed(copy, node->variable()));
      if (node->kind == ir::ExprKind::kArray) {
        return ir::array_address(node->type.space,
                                 parameters_[copy.member].first_array + node->array());
      }
      return node->kind == ir::ExprKind::kPosition && copy.thread ? own_position(copy, *node)
                                                                  : node;
    });
  }

  Expr stream_value(uint32_t stream, ir::Type type) {
    const auto [entry, is_new] = stream_values_.try_emplace(stream);
    if (is_new) entry->second = fused_.read(fused_.add_variable("stored", type));
    return entry->second;
  }

  // Runs thread `element` of each other member.
  void append_followers(const ir::Store& store, size_t anchor, ir::Location where, Body& out) {
    Expr index = ir::distance_from_root(store.address, store.value->type.size());
    if (plan_.anchors[anchor].is_shifted()) index = ir::binary(Op::kSub, index, shifts_[anchor]);
    // In the index's own type, a follower's conversion back to that type cancels.
    if (index->kind == ir::ExprKind::kConvert) index = Expr(index->operands[0]);
    const VarId element = fused_.add_variable("element", index->type);
    out.push_back({ir::Assign{element, index}, where});

    for (size_t member = 1; member < members_.size(); ++member) {
      const ir::Kernel& source = source_of(member);
      const Copy copy = start_copy(member, ir::convert(ir::kU64, fused_.read(element)));
      // A head thread may run several of the member's threads, and each starts afresh.
      Body body = copy_body(copy, ir::initial_zeros(source));
      ir::append(body, copy_body(copy, source.body));
      const Expr exists = plan_.members[member].needs_guard
                              ? ir::binary(Op::kLt, copy.thread, parameters_[member].thread_count)
                              : ir::boolean(true);
      out.push_back({ir::If{exists, {Stmt{ir::Block{copy.end, std::move(body)}}}, {}}, where});
    }
  }

  void append_access(const Copy& copy, size_t access, Stmt stmt, Body& out) {
    const EpiloguePlan::Access& plan = plan_.members[copy.member].accesses[access];
    if (const auto* load = stmt.as<ir::Load>(); load != nullptr && plan.forwarded && plan.stream) {
      stmt.node =
          ir::Assign{load->target, ir::bitcast(load->type, stream_value(*plan.stream, load->type))};
    }
    auto* store = stmt.as<ir::Store>();
    if (store == nullptr) return out.push_back(std::move(stmt));

    if (plan.stream) {
      const Expr value = stream_value(*plan.stream, store->value->type);
      out.push_back(
          {ir::Assign{value->variable(), ir::bitcast(value->type, store->value)}, stmt.location});
      store->value = ir::bitcast(store->value->type, value);
    }
    if (!removed_[copy.member][access]) out.push_back(stmt);
    const auto anchor = std::ranges::find(plan_.anchors, access, &EpiloguePlan::Anchor::access);
    if (copy.member == 0 && anchor != plan_.anchors.end()) {
      append_followers(*store, anchor - plan_.anchors.begin(), stmt.location, out);
    }
  }

  Body copy_body(const Copy& copy, const Body& body) {
    const Kernel& kernel = *members_[copy.member]->kernel;
    Body out;
    for (const Stmt& original : body) {
      Stmt stmt = original;
      if (stmt.location.line != 0)
        stmt.location.file = fused_.add_file(kernel.ir.files[stmt.location.file]);
      ir::for_each_operand(stmt, [&](Expr& operand) { operand = copy_expression(copy, operand); });
      const ir::Parts<Stmt> parts = ir::parts_of(stmt);
      if (parts.target != nullptr) *parts.target = renamed(copy, *parts.target);
      for (const int side : {0, 1}) {
        if (parts.bodies[side] != nullptr)
          *parts.bodies[side] = copy_body(copy, *ir::parts_of(original).bodies[side]);
      }
      if (auto* block = stmt.as<ir::Block>()) block->label += copy.first_label;
      if (auto* exit = stmt.as<ir::Exit>()) exit->label += copy.first_label;
      if (stmt.is<ir::Return>() && copy.thread) stmt.node = ir::Exit{copy.end};

      const auto access = std::ranges::find(kernel.accesses, &original, &ir::Access::stmt);
      if (access == kernel.accesses.end()) {
        out.push_back(std::move(stmt));
      } else {
        append_access(copy, access - kernel.accesses.begin(), std::move(stmt), out);
      }
    }
    return out;
  }

  Members members_;
  const EpiloguePlan& plan_;
  const RemovedStores& removed_;
  ir::Kernel fused_;
  std::vector<ParameterSource> sources_;
  std::vector<Parameters> parameters_;
  std::vector<Expr> shifts_;
  absl::flat_hash_map<uint32_t, Expr> stream_values_;
  ir::Label next_label_ = 0;
};

}  // namespace

FusedIr fuse_epilogue(Members members, const EpiloguePlan& plan, const RemovedStores& removed) {
  return Rewriter(members, plan, removed).run();
}

CacheKey epilogue_key(Members members, const EpiloguePlan& plan, const RemovedStores& removed) {
  CacheKey key = {members.size()};
  const auto flag = [](bool value) { return value ? uint64_t{1} : 0; };
  for (size_t member = 0; member < members.size(); ++member) {
    key.push_back(members[member]->kernel->id << 1 | flag(plan.members[member].needs_guard));
    for (size_t i = 0; i < removed[member].size(); ++i) {
      const EpiloguePlan::Access& access = plan.members[member].accesses[i];
      const uint64_t stream = access.stream ? *access.stream + 1 : 0;
      key.push_back(stream << 2 | flag(access.forwarded) << 1 | flag(removed[member][i]));
    }
  }
  for (const EpiloguePlan::Anchor& anchor : plan.anchors)
    key.push_back(anchor.access << 1 | flag(anchor.is_shifted()));
  return key;
}

}  // namespace sarek::jit
