#include "ir/frontend/linked_sources.h"

#include <algorithm>
#include <exception>

#include "absl/strings/str_cat.h"
#include "clang/AST/Attr.h"
#include "clang/AST/Mangle.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/collector.h"
#include "ir/frontend/parse.h"
#include "ir/frontend/unit_linker.h"

namespace sarek::ir::frontend {
namespace {

constexpr size_t kMaxLinkedUnits = 256;  // Each has a thread while they are linked.

std::string symbol_in_unit(const clang::NamedDecl& declaration) {
  return clang::ASTNameGenerator(declaration.getASTContext()).getName(&declaration);
}

class LinkedSources {
 public:
  explicit LinkedSources(const Source& first) : sources_(1, first) {
    sources_.insert(sources_.end(), first.linked.begin(), first.linked.end());
    sources_.front().linked.clear();
  }

  absl::StatusOr<Translation> run() {
    parse_next();
    if (failure_) std::rethrow_exception(failure_);
    if (!status_.ok()) return status_;
    return std::move(whole_);
  }

 private:
  // A tree lives only while its reader runs, so each parse starts the next.
  void parse_next() {
    if (units_.size() == sources_.size()) return lower_all();
    const absl::Status parsed =
        parse(sources_[units_.size()], {Headers::kOwn, true, true}, whole_.files,
              [&](const clang::ASTContext& context, const DiagnosticIndex& diagnostic_index) {
                try {
                  add_exports(diagnostic_index);
                  units_.emplace_back(&context.getTranslationUnitDecl()->getASTContext(),
                                      &diagnostic_index);
                  if (status_.ok()) parse_next();
                } catch (...) {
                  failure_ = std::current_exception();  // Clang's frames cannot be unwound.
                }
              });
    status_.Update(parsed);
  }

  void add_exports(const DiagnosticIndex& diagnostic_index) {
    for (const clang::Decl* declaration : diagnostic_index.declarations()) {
      const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
      const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
      const bool defines = function != nullptr
                               ? function->doesThisDeclarationHaveABody()
                               : variable != nullptr && variable->isThisDeclarationADefinition() !=
                                                            clang::VarDecl::DeclarationOnly;
      const auto* named = llvm::dyn_cast<clang::NamedDecl>(declaration);
      if (!defines || named->isInvalidDecl() || !named->isExternallyVisible()) continue;
      const int own = static_cast<int>(units_.size());
      const auto [known, is_new] = exports_.try_emplace(symbol_in_unit(*named), own, named);
      if (known->second.first != own && (function == nullptr || !function->isInlined()))
        status_.Update(absl::InvalidArgumentError(absl::StrCat(
            "error: two of the linked sources define '", named->getNameAsString(), "'")));
    }
  }

  void lower_all() {
    for (size_t index = 0; index < units_.size() && status_.ok(); ++index) {
      const auto [context, diagnostic_index] = units_[index];
      const Source& source = sources_[index];
      UnitLinker linker(exports_, *context, static_cast<int>(index));
      LoweringOptions options{true, FastMath::of(source), source.device.has_fma};
      options.fetch_definition = [&](const clang::NamedDecl& declaration) {
        linker.fetch(symbol_in_unit(declaration));
      };
      options.unit_of = [&](const clang::VarDecl& variable) { return linker.unit_of(variable); };
      absl::StatusOr<Translation> own =
          collect(Wanted::kAllKernels, source, *context, *diagnostic_index, options, nullptr);
      status_.Update(own.status());
      if (!own.ok()) return;
      std::ranges::move(own->kernels, std::back_inserter(whole_.kernels));
      std::ranges::move(own->variables, std::back_inserter(whole_.variables));
      whole_.errors += own->errors;
      whole_.missing_definitions += own->missing_definitions;
      if (index == 0) whole_.snapshot = std::move(own->snapshot);
    }
  }

  std::vector<Source> sources_;
  std::vector<std::pair<clang::ASTContext*, const DiagnosticIndex*>> units_;
  Exports exports_;
  Translation whole_;
  absl::Status status_;
  std::exception_ptr failure_;
};

}  // namespace

absl::StatusOr<Translation> translate_linked(const Source& source) {
  if (source.linked.size() >= kMaxLinkedUnits)
    return absl::UnimplementedError(
        absl::StrCat("a module links at most ", kMaxLinkedUnits, " sources"));
  return LinkedSources(source).run();
}

}  // namespace sarek::ir::frontend
