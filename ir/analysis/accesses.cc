#include "ir/analysis/accesses.h"

#include "ir/analysis/provenance.h"
#include "ir/fold.h"

namespace sarek::ir {

std::vector<Access> accesses_of(const Kernel& kernel) {
  const ProvenanceAnalysis provenance(kernel);
  return fold(kernel.body, std::vector<Access>{}, [&](std::vector<Access>& all, const Stmt& stmt) {
    const Parts<const Stmt> parts = parts_of(stmt);
    if (parts.address == nullptr) return;
    const ExprNode& root = *root_of(*parts.address);
    const auto* matrix = stmt.as<MatrixAccess>();
    for (const Base base : provenance.of(*parts.address).bases) {
      if (base.is_array) continue;
      all.push_back({.stmt = &stmt,
                     .parameter = base.id,
                     .type = accessed_type(stmt),
                     .reads = matrix != nullptr ? !matrix->stores : !stmt.is<Store>(),
                     .writes = matrix != nullptr ? matrix->stores : !stmt.is<Load>(),
                     .is_direct = matrix == nullptr && root.kind == ExprKind::kVariable &&
                                  root.variable() == base.id});
    }
  });
}

}  // namespace sarek::ir
