#include "ir/frontend/unit_linker.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/ASTImporterSharedState.h"
#include "clang/Basic/SourceManager.h"

namespace sarek::ir::frontend {

void UnitLinker::fetch(const std::string& symbol) {
  const auto found = exports_.find(symbol);
  if (found == exports_.end() || found->second.first == number_) return;
  const auto [other, definition] = found->second;
  if (!known_)
    known_ = std::make_shared<clang::ASTImporterSharedState>(*context_.getTranslationUnitDecl());
  clang::ASTContext& from = definition->getASTContext();
  clang::ASTImporter& importer =
      importers_
          .try_emplace(other, context_, context_.getSourceManager().getFileManager(), from,
                       from.getSourceManager().getFileManager(), false, known_)
          .first->second;
  llvm::consumeError(importer.Import(definition).takeError());
}

int UnitLinker::unit_of(const clang::VarDecl& variable) const {
  for (const auto& [other, importer] : importers_) {
    if (importer.getImportedFromDecl(&variable)) return other;
  }
  return number_;
}

}  // namespace sarek::ir::frontend
