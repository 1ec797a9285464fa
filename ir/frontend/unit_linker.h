// Lowering inlines every call, so a definition from another unit is first copied into this one's
// tree.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "clang/AST/ASTImporter.h"

namespace sarek::ir::frontend {

// By symbol: the number of a definition's unit, and the definition.
using Exports = std::map<std::string, std::pair<int, const clang::NamedDecl*>>;

// The exports and all units' trees must outlive it.
class UnitLinker {
 public:
  UnitLinker(const Exports& exports, clang::ASTContext& context, int number)
      : exports_(exports), context_(context), number_(number) {}

  // If no unit has it, or two disagree on a type, it stays undefined, and its kernel says so.
  void fetch(const std::string& symbol);
  int unit_of(const clang::VarDecl& variable) const;

 private:
  const Exports& exports_;
  clang::ASTContext& context_;
  const int number_;
  std::shared_ptr<clang::ASTImporterSharedState> known_;
  std::map<int, std::unique_ptr<clang::ASTImporter>> importers_;
};

}  // namespace sarek::ir::frontend
