#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/lowering.h"
#include "llvm/ADT/SetVector.h"

namespace sarek::ir::frontend {
namespace {

using llvm::dyn_cast;

// It starts from the user's device functions and variables, and follows what they name.
class TargetSearch {
 public:
  void add_roots(const clang::Decl& declaration) {
    if (declaration.getASTContext().getSourceManager().isInSystemHeader(declaration.getLocation()))
      return;
    if (const auto* generic = dyn_cast<clang::FunctionTemplateDecl>(&declaration)) {
      for (const clang::FunctionDecl* instance : generic->specializations()) add_roots(*instance);
    } else if (llvm::isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(declaration)) {
      for (const clang::Decl* inner : llvm::cast<clang::DeclContext>(declaration).decls())
        add_roots(*inner);
    } else if (const auto* variables = dyn_cast<clang::VarTemplateDecl>(&declaration)) {
      for (const clang::VarDecl* instance : variables->specializations()) add_roots(*instance);
    } else if (declaration.hasAttr<clang::CUDAGlobalAttr>() ||
               (llvm::isa<clang::VarDecl>(declaration) &&
                (declaration.hasAttr<clang::CUDADeviceAttr>() ||
                 declaration.hasAttr<clang::CUDAConstantAttr>()))) {
      reach(&declaration);
    }
  }

  std::vector<const clang::FunctionDecl*> run() {
    while (!left_.empty()) {
      const clang::Stmt* stmt = left_.back();
      left_.pop_back();
      if (stmt != nullptr) visit(*stmt);
    }
    return {targets_.begin(), targets_.end()};
  }

 private:
  void reach(const clang::Decl* declaration) {
    if (declaration == nullptr || !seen_.insert(declaration->getCanonicalDecl()).second) return;
    if (const auto* variable = dyn_cast<clang::VarDecl>(declaration)) {
      if (!llvm::isa<clang::ParmVarDecl>(variable)) left_.push_back(variable->getAnyInitializer());
      return;
    }
    const auto* function = dyn_cast<clang::FunctionDecl>(declaration);
    if (function == nullptr || function->getDefinition() == nullptr) return;
    left_.push_back(function->getBody());
    if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(function->getDefinition())) {
      for (const clang::CXXCtorInitializer* step : constructor->inits())
        left_.push_back(step->getInit());
    }
  }

  void visit(const clang::Stmt& stmt) {
    if (const auto* call = dyn_cast<clang::CallExpr>(&stmt);
        call != nullptr && call->getDirectCallee() != nullptr)
      callees_.insert(call->getCallee()->IgnoreParenImpCasts());
    if (const auto* name = dyn_cast<clang::DeclRefExpr>(&stmt)) {
      reach(name->getDecl());
      const auto* function = dyn_cast<clang::FunctionDecl>(name->getDecl());
      if (function != nullptr && !callees_.contains(name) &&
          !function->hasAttr<clang::CUDAGlobalAttr>())
        targets_.insert(function->getCanonicalDecl());
    }
    if (const auto* member = dyn_cast<clang::MemberExpr>(&stmt)) reach(member->getMemberDecl());
    if (const auto* made = dyn_cast<clang::CXXConstructExpr>(&stmt)) {
      reach(made->getConstructor());
      reach(made->getConstructor()->getParent()->getDestructor());
    }
    if (const auto* argument = dyn_cast<clang::CXXDefaultArgExpr>(&stmt))
      left_.push_back(argument->getExpr());
    if (const auto* member = dyn_cast<clang::CXXDefaultInitExpr>(&stmt))
      left_.push_back(member->getExpr());
    left_.insert(left_.end(), stmt.child_begin(), stmt.child_end());
  }

  std::vector<const clang::Stmt*> left_;
  absl::flat_hash_set<const clang::Decl*> seen_;
  absl::flat_hash_set<const clang::Expr*> callees_;
  llvm::SetVector<const clang::FunctionDecl*> targets_;
};

}  // namespace

std::vector<const clang::FunctionDecl*> find_pointer_targets(const clang::ASTContext& context) {
  TargetSearch search;
  for (const clang::Decl* declaration : context.getTranslationUnitDecl()->decls())
    search.add_roots(*declaration);
  return search.run();
}

}  // namespace sarek::ir::frontend
