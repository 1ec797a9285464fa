#include "ir/frontend/extension_macros.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "clang/Basic/DiagnosticLex.h"
#include "clang/Lex/Preprocessor.h"
#include "ir/frontend/parse.h"
#include "ir/opencl_features.h"

namespace sarek::ir::frontend {
namespace {

bool names_extension(llvm::StringRef name) {
  return name.starts_with("cl_") || name.starts_with("cles_") || name.starts_with("__cl_clang_") ||
         name.starts_with("__opencl_c_") || name == "__IMAGE_SUPPORT__";
}

class ExtensionMacros final : public clang::PPCallbacks {
 public:
  ExtensionMacros(const DeviceTraits& device, const clang::SourceManager& sources)
      : supported_(opencl_features(device)), sources_(sources) {}

  void show(bool is_wanted) {
    is_wanted |= !has_left_prelude_;
    if (std::exchange(are_shown_, is_wanted) == is_wanted) return;
    for (clang::IdentifierInfo* name : unsupported_) name->setHasMacroDefinition(is_wanted);
  }

  // From the source's own definition on, a macro is the source's.
  void MacroDefined(const clang::Token& token, const clang::MacroDirective* /*text*/) override {
    clang::IdentifierInfo* name = token.getIdentifierInfo();
    if (!names_extension(name->getName())) return;
    std::erase(unsupported_, name);
    if (!has_left_prelude_ && std::ranges::count(supported_, name->getName()) == 0)
      unsupported_.push_back(name);
  }

  void MacroUndefined(const clang::Token& token, const clang::MacroDefinition& old,
                      const clang::MacroDirective* /*directive*/) override {
    if (old) std::erase(unsupported_, token.getIdentifierInfo());
  }

  void LexedFileChanged(clang::FileID file, LexedFileChangeReason /*reason*/,
                        clang::SrcMgr::CharacteristicKind /*kind*/, clang::FileID /*previous*/,
                        clang::SourceLocation /*where*/) override {
    const clang::OptionalFileEntryRef entry = sources_.getFileEntryRefForID(file);
    has_left_prelude_ |= entry && entry->getName() == kCommandLineFile;
  }

 private:
  const std::vector<std::string> supported_;
  const clang::SourceManager& sources_;
  std::vector<clang::IdentifierInfo*> unsupported_;
  bool has_left_prelude_ = false;
  bool are_shown_ = true;
};

// Clang would skip it.
class RoundingPragma final : public clang::PragmaHandler {
 public:
  RoundingPragma() : PragmaHandler("SELECT_ROUNDING_MODE") {}

  void HandlePragma(clang::Preprocessor& preprocessor, clang::PragmaIntroducer /*introducer*/,
                    clang::Token& name) override {
    clang::Token mode;
    preprocessor.Lex(mode);
    if (preprocessor.getSpelling(mode) != "rte")
      preprocessor.Diag(name, clang::diag::err_pp_hash_error)
          << "Sarek does not support the pragma SELECT_ROUNDING_MODE";
  }
};

}  // namespace

void hide_unsupported_extensions(const DeviceTraits& device, clang::Preprocessor& preprocessor,
                                 DiagnosticIndex& diagnostic_index) {
  auto macros = std::make_unique<ExtensionMacros>(device, preprocessor.getSourceManager());
  diagnostic_index.on_token = [&own = *macros](bool reaches_parser) { own.show(reaches_parser); };
  preprocessor.addPPCallbacks(std::move(macros));
  preprocessor.AddPragmaHandler("OPENCL", new RoundingPragma);  // It takes ownership.
}

}  // namespace sarek::ir::frontend
