// A kernel's attributes. Each is obeyed, has no effect on results, or is refused by name.
#include "clang/AST/Attr.h"
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {

void Lowering::read_attributes(const clang::FunctionDecl& function) {
  if (const auto* bounds = function.getAttr<clang::CUDALaunchBoundsAttr>()) {
    const auto count = [&](const clang::Expr* given) -> uint32_t {
      const Expr known = given != nullptr && !given->containsErrors() ? folded(*given) : nullptr;
      return known ? std::min<Bits>(known->bits(), 1 << 16) : 0;
    };
    out_.kernel.bounds = {count(bounds->getMaxThreads()), count(bounds->getMinBlocks())};
  }
  if (const auto* size = function.getAttr<clang::ReqdWorkGroupSizeAttr>())
    out_.kernel.required_threads = {size->getXDim(), size->getYDim(), size->getZDim()};
}

}  // namespace sarek::ir::frontend
