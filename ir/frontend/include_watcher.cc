#include "ir/frontend/include_watcher.h"

#include <algorithm>
#include <utility>

#include "clang/Lex/Preprocessor.h"
#include "ir/frontend/embedded_headers.h"
#include "ir/frontend/standard_library.h"

namespace sarek::ir::frontend {
namespace {

class IncludeWatcher final : public clang::PPCallbacks {
 public:
  IncludeWatcher(clang::Preprocessor& preprocessor, bool may_give_up,
                 DiagnosticIndex& diagnostic_index)
      : preprocessor_(preprocessor),
        sources_(preprocessor.getSourceManager()),
        may_give_up_(may_give_up),
        diagnostic_index_(diagnostic_index) {}

  bool FileNotFound(llvm::StringRef /*name*/) override { return preprocessor_.getLangOpts().CUDA; }

  void InclusionDirective(clang::SourceLocation hash, const clang::Token& /*directive*/,
                          llvm::StringRef name, bool is_angled, clang::CharSourceRange range,
                          clang::OptionalFileEntryRef file, llvm::StringRef /*folder*/,
                          llvm::StringRef /*relative*/, const clang::Module* /*module*/,
                          bool /*imported*/, clang::SrcMgr::CharacteristicKind kind) override {
    spelling_ = name;
    if (!preprocessor_.getLangOpts().CUDA || sources_.isInSystemHeader(hash) ||
        (file && kind == clang::SrcMgr::C_User))
      return;
    if (!file || !file->getName().starts_with(kBuiltInFolder) || is_well_known_header(spelling_))
      diagnostic_index_.foreign_headers.insert(spelling_);
    if (file) return;
    diagnostic_index_.lacks_device_library |= is_device_library(spelling_);
    if (may_give_up_ && is_on_machine(spelling_)) {
      diagnostic_index_.has_given_up = true;
      return diagnostic_index_.budget.stop();
    }
    if (is_angled || is_well_known_header(spelling_)) return;
    clang::DiagnosticsEngine& engine = preprocessor_.getDiagnostics();
    engine.Report(range.getBegin(),
                  engine.getCustomDiagID(clang::DiagnosticsEngine::Error, "'%0' file not found"))
        << name;
  }

  // Those with reserved names are there to be seen.
  void MacroDefined(const clang::Token& token,
                    const clang::MacroDirective* /*definition*/) override {
    const clang::SourceLocation where = token.getLocation();
    clang::IdentifierInfo* name = token.getIdentifierInfo();
    if (!sources_.isInSystemHeader(where) && !sources_.isWrittenInBuiltinFile(where) &&
        !sources_.isWrittenInCommandLineFile(where) && !name->isStr("NDEBUG") &&
        !name->getName().starts_with("__CUDA_NO_"))
      users_macros_.push_back(name);
  }

  void LexedFileChanged(clang::FileID file, LexedFileChangeReason reason,
                        clang::SrcMgr::CharacteristicKind kind, clang::FileID /*previous*/,
                        clang::SourceLocation /*where*/) override {
    if (reason == LexedFileChangeReason::EnterFile && !spelling_.empty() &&
        kind == clang::SrcMgr::C_User)
      diagnostic_index_.headers.push_back({spelling_, file});
    spelling_.clear();
    const clang::OptionalFileEntryRef entry = sources_.getFileEntryRefForID(file);
    const bool is_ours = entry && entry->getName().starts_with(kEmbeddedRoot);
    if (std::exchange(is_in_ours_, is_ours) == is_ours) return;
    for (clang::IdentifierInfo* name : std::exchange(hidden_, {}))
      name->setHasMacroDefinition(true);
    for (clang::IdentifierInfo* name : users_macros_) {
      if (is_ours && name->hasMacroDefinition())
        hidden_.emplace_back(name)->setHasMacroDefinition(false);
    }
  }

 private:
  bool is_on_machine(const std::string& name) const {
    return std::ranges::any_of(system_folders(), [&](const std::string& folder) {
      return preprocessor_.getFileManager().getOptionalFileRef(folder + "/" + name).has_value();
    });
  }

  clang::Preprocessor& preprocessor_;
  const clang::SourceManager& sources_;
  const bool may_give_up_;
  DiagnosticIndex& diagnostic_index_;
  std::string spelling_;
  bool is_in_ours_ = false;
  std::vector<clang::IdentifierInfo*> users_macros_;
  std::vector<clang::IdentifierInfo*> hidden_;
};

}  // namespace

void watch_includes(clang::Preprocessor& preprocessor, bool may_give_up,
                    DiagnosticIndex& diagnostic_index) {
  preprocessor.addPPCallbacks(
      std::make_unique<IncludeWatcher>(preprocessor, may_give_up, diagnostic_index));
}

}  // namespace sarek::ir::frontend
