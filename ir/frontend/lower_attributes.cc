// The attributes of a kernel that its IR keeps or depends on. call_tree.h finds those that are
// refused.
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
  if (const auto* size = function.getAttr<clang::OpenCLIntelReqdSubGroupSizeAttr>())
    out_.sub_group_size = size->getSubGroupSize();
  for (const auto* annotation : function.specific_attrs<clang::AnnotateAttr>()) {
    // An Adreno's full wave has 128 lanes.
    if (llvm::StringRef wave = annotation->getAnnotation(); wave.consume_front("Qualcomm's wave: "))
      out_.sub_group_size = wave == "full" ? 128 : wave == "half" ? 64 : 0;
  }
}

}  // namespace sarek::ir::frontend
