#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {

void append_parameters(Kernel& kernel, std::vector<std::pair<VarId, Parameter>> added) {
  std::vector<VarId> order(kernel.parameters.size());
  std::iota(order.begin(), order.end(), 0);
  for (auto& [id, parameter] : added) {
    order.push_back(id);
    kernel.parameters.push_back(std::move(parameter));
  }
  for (auto id = static_cast<VarId>(order.size() - added.size()); id < kernel.variables.size();
       ++id) {
    if (std::ranges::count(added, id, &std::pair<VarId, Parameter>::first) == 0)
      order.push_back(id);
  }
  std::vector<VarId> new_ids(order.size());
  std::vector<Variable> variables;
  for (const VarId id : order) {
    new_ids[id] = static_cast<VarId>(variables.size());
    variables.push_back(std::move(kernel.variables[id]));
  }
  kernel.variables = std::move(variables);
  rename_variables(kernel.body, [&](VarId id) { return new_ids[id]; });
}

Kernel with_pointer_offsets(Kernel kernel) {
  std::vector<std::pair<VarId, Parameter>> added;
  std::vector<Expr> offsets(kernel.parameters.size());
  for (VarId id = 0; id < kernel.parameters.size(); ++id) {
    if (!kernel.variables[id].type.is_pointer() || kernel.parameters[id].is_supplied()) continue;
    added.emplace_back(kernel.add_variable(kernel.variables[id].name + "_offset", kI64),
                       Parameter{});
    offsets[id] = kernel.read(added.back().first);
  }
  rewrite_expressions(kernel.body, [&](const Expr& expr) {
    const bool moves = expr->kind == ExprKind::kVariable && kernel.is_parameter(expr->variable()) &&
                       offsets[expr->variable()];
    return moves ? offset(expr, offsets[expr->variable()], 1) : expr;
  });
  append_parameters(kernel, std::move(added));
  return kernel;
}

bool selects_code(const Parameter& parameter) {
  const auto* part = parameter.as<ImagePart>();
  return part != nullptr ? part->field == ImageField::kFormat || part->field == ImageField::kSampler
                         : parameter.as<SamplerArgument>() != nullptr;
}

Kernel with_fixed_formats(Kernel kernel, std::span<const uint32_t> values) {
  std::vector<Expr> fixed(kernel.variables.size());
  for (VarId id = 0, next = 0; id < kernel.parameters.size(); ++id) {
    if (selects_code(kernel.parameters[id])) fixed[id] = word(values[next++]);
  }
  rewrite_expressions(kernel.body, [&](const Expr& expr) {
    return expr->kind == ExprKind::kVariable && fixed[expr->variable()] ? fixed[expr->variable()]
                                                                        : expr;
  });
  // The first round leaves one arm of each branch, and the second sees what that makes constant.
  kernel = clean_up(clean_up(std::move(kernel)));
  remove_unused_parameters(kernel,
                           [](const Parameter& one) { return one.as<ImagePart>() != nullptr; });
  return kernel;
}

std::optional<Kernel> with_global_offset(Kernel kernel) {
  const auto takes_offset = [](const ExprNode& node) {
    return node.is(Position::kGlobalId) && node.takes_offset();
  };
  if (!any_of<ExprNode>(kernel.body, takes_offset)) return std::nullopt;
  std::vector<std::pair<VarId, Parameter>> offsets(3);
  for (const int axis : {0, 1, 2}) {
    offsets[axis].first = kernel.add_variable(std::string("offset_") + "xyz"[axis], kU64);
    offsets[axis].second.role = GlobalOffset{axis};
  }
  rewrite_expressions(kernel.body, [&](const Expr& expr) {
    if (!takes_offset(*expr)) return expr;
    return binary(Op::kAdd, position(Position::kGlobalId, expr->axis()),
                  kernel.read(offsets[expr->axis()].first));
  });
  append_parameters(kernel, std::move(offsets));
  return kernel;
}

}  // namespace sarek::ir
