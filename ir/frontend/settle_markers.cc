#include "ir/frontend/settle_markers.h"

#include <map>
#include <set>

#include "ir/analysis/provenance.h"
#include "ir/analysis/uniformity.h"
#include "ir/frontend/builder.h"
#include "ir/frontend/draft.h"
#include "ir/frontend/unsupported.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {
namespace {

bool has_marker(const Kernel& kernel, const char* name) {
  return any_of<ExprNode>(kernel.body, [&](const ExprNode& node) { return is_marker(node, name); });
}

// Those of a parameter become parameters, and so the texels have a base.
void settle_image_parts(Kernel& kernel) {
  constexpr Type kGlobal = pointer_to(AddressSpace::kGlobal);
  std::vector<std::pair<VarId, Parameter>> added;
  std::map<std::pair<VarId, ImageField>, Expr> known;
  rewrite_with_preludes(kernel, [&](const Expr& expr, Prelude& prelude) -> Expr {
    if (expr->kind == ExprKind::kBitcast && expr->type == kGlobal &&
        expr->operands[0]->kind == ExprKind::kBitcast &&
        std::ranges::count(known, expr->operands[0]->operands[0],
                           [](const auto& one) { return one.second; }) != 0)
      return expr->operands[0]->operands[0];
    if (!is_marker(*expr, kImagePart)) return expr;
    const Expr& handle = expr->operands[0];
    const auto field = static_cast<ImageField>(expr->operands[1]->bits());
    const char* name = kImageFieldNames[static_cast<int>(field)];
    if (handle->kind != ExprKind::kVariable || !kernel.is_parameter(handle->variable())) {
      const VarId id = kernel.add_variable(name, expr->type);
      prelude.emit(Load{id,
                        expr->type,
                        offset(bitcast(kGlobal, handle), word(offset_of(field) / 4), 4),
                        {static_cast<uint32_t>(expr->type.size())}});
      return kernel.read(id);
    }
    Expr& part = known[{handle->variable(), field}];
    if (!part) {
      const std::string& image = kernel.variables[handle->variable()].name;
      part =
          kernel.read(field == ImageField::kTexels ? kernel.add_variable(image, kGlobal)
                                                   : kernel.add_variable(image + "_" + name, kU32));
      added.emplace_back(part->variable(), Parameter{}).second.role =
          ImagePart{handle->variable(), field};
    }
    return bitcast(expr->type, part);
  });
  append_parameters(kernel, std::move(added));
}

void settle_spaces(Kernel& kernel) {
  const ProvenanceAnalysis provenance(kernel);
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    const auto answer = [&](const Expr& expr) {
      if (!is_marker(*expr, kIsInSpace)) return expr;
      const Provenance origin = provenance.of(expr->operands[0]);
      const auto asked = static_cast<AddressSpace>(expr->operands[1]->bits());
      std::set<bool> answers;
      if (origin.may_be_unknown) answers.insert(asked == AddressSpace::kGlobal);
      for (const Base base : origin.bases)
        answers.insert(asked ==
                       (base.is_array ? kernel.arrays[base.id].space : AddressSpace::kGlobal));
      if (answers.size() > 1)
        throw Unsupported(kernel, stmt.location,
                          "a test of the address space of a pointer that may have several");
      return boolean(answers.contains(true));
    };
    for_each_operand(stmt, [&](Expr& operand) { operand = rewrite(operand, answer); });
    out.push_back(std::move(stmt));
  });
}

// A thread that spun would wait for the arrivals of others. If all of them are here, those are
// over.
void settle_waits(Kernel& kernel) {
  bool are_together = true;
  {
    const Uniformity group(kernel, kernel.body, GroupLattice{[](const Stmt&) { return false; }},
                           Among::kReaders);
    for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
      const auto asks = [&](const char* name) {
        return stmt.is<If>() &&
               any_of<ExprNode>(stmt.as<If>()->condition,
                                [&](const ExprNode& node) { return is_marker(node, name); });
      };
      if (asks(kGroupWaits)) are_together &= !group.is_partial(stmt);
      if (asks(kTilesWait) && group.is_partial(stmt))
        throw Unsupported(kernel, stmt.location,
                          "a call of a tile of over 32 threads that not all of the block may make");
    });
  }
  rewrite_expressions(kernel.body, [&](const Expr& expr) {
    if (is_marker(*expr, kTilesWait)) return boolean(true);
    return is_marker(*expr, kGroupWaits) ? boolean(are_together) : expr;
  });
}

}  // namespace

Kernel settle_markers(Kernel kernel) {
  if (has_marker(kernel, kIsInSpace)) settle_spaces(kernel);
  const bool has_images = has_marker(kernel, kImagePart);
  const bool has_waits = has_marker(kernel, kGroupWaits) || has_marker(kernel, kTilesWait);
  if (has_images || has_waits) kernel = clean_up(std::move(kernel));
  if (has_images) settle_image_parts(kernel);
  if (has_waits) settle_waits(kernel);
  return kernel;
}

}  // namespace sarek::ir::frontend
