#include "ir/frontend/unit_linker.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/ASTImporterSharedState.h"
#include "clang/AST/RecordLayout.h"
#include "clang/Basic/SourceManager.h"

namespace sarek::ir::frontend {
namespace {

// The size, the alignment and each field's offset. Empty unless it names a complete struct.
std::vector<uint64_t> layout_named_by(const clang::Decl& declaration) {
  const auto* type = llvm::dyn_cast<clang::TypeDecl>(&declaration);
  const clang::ASTContext& context = declaration.getASTContext();
  const clang::RecordDecl* record =
      type != nullptr ? context.getTypeDeclType(type)->getAsRecordDecl() : nullptr;
  if (record == nullptr || !record->isCompleteDefinition() || record->isInvalidDecl()) return {};
  const clang::ASTRecordLayout& layout = context.getASTRecordLayout(record);
  std::vector<uint64_t> numbers = {context.getTypeSize(context.getTypeDeclType(type)),
                                   context.getTypeAlign(context.getTypeDeclType(type))};
  for (unsigned field = 0; field < layout.getFieldCount(); ++field)
    numbers.push_back(layout.getFieldOffset(field));
  return numbers;
}

// In C, each unit has its own types, enumerators and inline functions, whatever their names. Clang
// takes two for one if they differ only in their attributes or bodies.
class UnitImporter final : public clang::ASTImporter {
 public:
  UnitImporter(clang::ASTContext& to, clang::ASTContext& from, int unit,
               const std::shared_ptr<clang::ASTImporterSharedState>& known)
      : ASTImporter(to, to.getSourceManager().getFileManager(), from,
                    from.getSourceManager().getFileManager(), false, known),
        suffix_("_of_unit_" + std::to_string(unit)) {
    if (!from.getLangOpts().CPlusPlus) setODRHandling(ODRHandlingType::Liberal);
  }

 private:
  bool has_rival(const clang::NamedDecl& from) {
    if (getFromContext().getLangOpts().CPlusPlus || from.getIdentifier() == nullptr ||
        !from.getDeclContext()->isTranslationUnit())
      return false;
    const auto* function = llvm::dyn_cast<clang::FunctionDecl>(&from);
    const std::vector<uint64_t> layout = layout_named_by(from);
    const auto found =
        getToContext().getTranslationUnitDecl()->lookup(Import(from.getIdentifier()));
    return llvm::any_of(found, [&](const clang::NamedDecl* own) {
      if (function != nullptr)
        return function->isInlined() && own->getAsFunction() != nullptr &&
               own->getAsFunction()->isDefined();
      const std::vector<uint64_t> other = layout_named_by(*own);
      return !layout.empty() && !other.empty() && layout != other;
    });
  }

  llvm::Expected<clang::Decl*> ImportImpl(clang::Decl* from) override {
    auto* named = llvm::dyn_cast<clang::NamedDecl>(from);
    if (named == nullptr || !has_rival(*named)) return ASTImporter::ImportImpl(from);
    const clang::DeclarationName name = named->getDeclName();
    named->setDeclName(&getFromContext().Idents.get(name.getAsString() + suffix_));
    llvm::Expected<clang::Decl*> imported = ASTImporter::ImportImpl(from);
    named->setDeclName(name);
    return imported;
  }

  const std::string suffix_;
};

}  // namespace

void UnitLinker::fetch(const std::string& symbol) {
  const auto found = exports_.find(symbol);
  if (found == exports_.end() || found->second.first == number_) return;
  const auto [other, definition] = found->second;
  if (!known_)
    known_ = std::make_shared<clang::ASTImporterSharedState>(*context_.getTranslationUnitDecl());
  std::unique_ptr<clang::ASTImporter>& importer = importers_[other];
  if (!importer)
    importer = std::make_unique<UnitImporter>(context_, definition->getASTContext(), other, known_);
  llvm::consumeError(importer->Import(definition).takeError());
}

int UnitLinker::unit_of(const clang::VarDecl& variable) const {
  for (const auto& [other, importer] : importers_) {
    if (importer->getImportedFromDecl(&variable)) return other;
  }
  return number_;
}

}  // namespace sarek::ir::frontend
