// The syntax tree of a whole CUDA translation unit, as the device sees it.
#pragma once

#include <memory>

#include "clang/AST/Mangle.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "ir/frontend/device_pass.h"
#include "llvm/ADT/SetVector.h"

namespace sarek::ir::frontend {

// It is made and used on a deep stack.
class ParsedUnit {
 public:
  static constexpr int kHost = 0;  // As an architecture, for the host's view.

  static absl::StatusOr<std::unique_ptr<ParsedUnit>> parse(const UnitSource& source,
                                                           int architecture);
  ~ParsedUnit();

  clang::ASTContext& context() const { return compiler_.getASTContext(); }
  clang::FileManager& file_manager() const { return compiler_.getFileManager(); }
  // As the device's code has it.
  std::string symbol_of(const clang::NamedDecl& declaration) const;

  // Definitions, with the instances of templates.
  llvm::SetVector<const clang::FunctionDecl*> kernels;
  llvm::SetVector<const clang::VarDecl*> variables;
  llvm::SetVector<const clang::VarDecl*> textures;
  llvm::SetVector<const clang::NamedDecl*> exports;
  UnitCode code;  // Only its files are filled in.

 private:
  static absl::StatusOr<std::unique_ptr<ParsedUnit>> parse_once(const UnitSource& source,
                                                                int architecture);
  ParsedUnit();

  std::string diagnostics_;
  llvm::raw_string_ostream stream_{diagnostics_};
  const llvm::IntrusiveRefCntPtr<clang::DiagnosticOptions> style_;
  clang::TextDiagnosticPrinter printer_;
  clang::CompilerInstance compiler_;
  std::unique_ptr<clang::FrontendAction> action_;  // Null unless it has begun its file.
  std::unique_ptr<clang::MangleContext> mangler_;
};

}  // namespace sarek::ir::frontend
