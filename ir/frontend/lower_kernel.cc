#include "ir/frontend/lower_kernel.h"

#include "clang/Basic/SourceManager.h"
#include "ir/analysis/verify.h"
#include "ir/frontend/exact_division.h"
#include "ir/frontend/hinted_accesses.h"
#include "ir/frontend/unscaled_division.h"
#include "ir/passes/passes.h"

namespace sarek::ir::frontend {

absl::StatusOr<Kernel> lower_kernel(const clang::FunctionDecl& function, const std::string& name,
                                    const CallTree& calls, const LoweringOptions& options,
                                    const Source& source) {
  if (!calls.refused_attribute.empty()) {
    const clang::SourceManager& sources = function.getASTContext().getSourceManager();
    return absl::UnimplementedError(absl::StrCat(
        sources.getExpansionLoc(calls.refused_at).printToString(sources), ": kernel '", name,
        "' uses the attribute ", calls.refused_attribute, ", which Sarek does not support"));
  }
  try {
    Kernel kernel = settle_hinted_accesses(Lowering::lower(function, options));
    kernel.name = name;
    if (absl::Status status = verify(kernel); !status.ok()) return status;
    return obey_exact_division(unscale_divisions(clean_up(std::move(kernel))), source);
  } catch (const Unsupported& error) {
    return error.lacks_definition ? absl::NotFoundError(error.what())
                                  : absl::UnimplementedError(error.what());
  }
}

}  // namespace sarek::ir::frontend
