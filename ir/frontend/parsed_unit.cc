#include "ir/frontend/parsed_unit.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/Attr.h"
#include "clang/AST/GlobalDecl.h"
#include "clang/Frontend/Utils.h"
#include "clang/Lex/Preprocessor.h"
#include "ir/frontend/assembly_escapes.h"
#include "ir/frontend/chevrons.h"
#include "llvm/Support/VirtualFileSystem.h"

namespace sarek::ir::frontend {
namespace {

class UserFileWatcher final : public clang::PPCallbacks {
 public:
  UserFileWatcher(clang::SourceManager& sources, UnitCode& code) : sources_(sources), code_(code) {}

  // Before the file is first read.
  void note(clang::FileEntryRef file) {
    const std::string path = file.getName().str();
    if (code_.files.contains(path)) return;
    const auto text = sources_.getFileManager().getBufferForFile(file);
    if (!text) return;
    const std::optional<std::string> joined = join_chevrons((*text)->getBuffer());
    code_.files[path] = joined.value_or((*text)->getBuffer().str());
    if (!joined || sources_.isFileOverridden(file)) return;
    sources_.overrideFileContents(file, llvm::MemoryBuffer::getMemBufferCopy(*joined, path));
    code_.respelt_files.push_back(path);
  }

  void InclusionDirective(clang::SourceLocation /*hash*/, const clang::Token& /*directive*/,
                          llvm::StringRef /*name*/, bool /*is_angled*/,
                          clang::CharSourceRange /*range*/, clang::OptionalFileEntryRef file,
                          llvm::StringRef /*folder*/, llvm::StringRef /*relative*/,
                          const clang::Module* /*module*/, bool /*imported*/,
                          clang::SrcMgr::CharacteristicKind kind) override {
    if (file && kind == clang::SrcMgr::C_User) note(*file);
  }

 private:
  clang::SourceManager& sources_;
  UnitCode& code_;
};

class DefinitionCollector final : public clang::ASTConsumer {
 public:
  explicit DefinitionCollector(ParsedUnit& unit) : unit_(unit) {}

  // Instances of templates come this way, too.
  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (const clang::Decl* declaration : group) note(*declaration);
    return true;
  }
  void HandleCXXStaticMemberVarInstantiation(clang::VarDecl* variable) override { note(*variable); }

 private:
  void note(const clang::Decl& declaration) {
    if (llvm::isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(declaration)) {
      for (const clang::Decl* inner : llvm::cast<clang::DeclContext>(declaration).decls())
        note(*inner);
    }
    if (declaration.isTemplated() || declaration.isInvalidDecl()) return;
    if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(&declaration))
      note_function(*function);
    if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(&declaration))
      note_variable(*variable);
  }

  void note_function(const clang::FunctionDecl& function) {
    if (!function.doesThisDeclarationHaveABody()) return;
    if (function.hasAttr<clang::CUDAGlobalAttr>()) unit_.kernels.insert(&function);
    if (function.hasAttr<clang::CUDADeviceAttr>() &&
        function.getASTContext().GetGVALinkageForFunction(&function) >= clang::GVA_StrongExternal)
      unit_.exports.insert(&function);
  }

  void note_variable(const clang::VarDecl& variable) {
    if (variable.getType()->isCUDADeviceBuiltinTextureType() ||
        variable.getType()->isCUDADeviceBuiltinSurfaceType()) {
      unit_.textures.insert(&variable);
      return;
    }
    // Clang gives plain constants an attribute of its own accord.
    const auto* constant = variable.getAttr<clang::CUDAConstantAttr>();
    if (variable.hasAttr<clang::CUDASharedAttr>() ||
        variable.isThisDeclarationADefinition() == clang::VarDecl::DeclarationOnly ||
        (!variable.hasAttr<clang::CUDADeviceAttr>() &&
         (constant == nullptr || constant->isImplicit())))
      return;
    unit_.variables.insert(&variable);
    if (variable.getASTContext().GetGVALinkageForVariable(&variable) == clang::GVA_StrongExternal)
      unit_.exports.insert(&variable);
  }

  ParsedUnit& unit_;
};

class UnitAction final : public clang::ASTFrontendAction {
 public:
  explicit UnitAction(ParsedUnit& unit) : unit_(unit) {}

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    clang::SourceManager& sources = compiler.getSourceManager();
    auto watcher = std::make_unique<UserFileWatcher>(sources, unit_.code);
    if (const clang::OptionalFileEntryRef main =
            sources.getFileEntryRefForID(sources.getMainFileID()))
      watcher->note(*main);
    clang::Preprocessor& preprocessor = compiler.getPreprocessor();
    preprocessor.addPPCallbacks(std::move(watcher));
    preprocessor.setTokenWatcher([&preprocessor,
                                  escapes = AssemblyEscapes()](const clang::Token& token) mutable {
      escapes.repair(const_cast<clang::Token&>(token), preprocessor);  // The parser gets this one.
    });
    return std::make_unique<DefinitionCollector>(unit_);
  }

 private:
  ParsedUnit& unit_;
};

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> files_of_unit(const Source& options) {
  const auto kept = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto all = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(
      llvm::vfs::createPhysicalFileSystem().release());
  all->pushOverlay(kept);
  if (options.headers.empty()) return all;
  std::ignore = all->setCurrentWorkingDirectory(options.working_directory);
  for (const auto& [path, text] : options.headers)
    kept->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(text));
  return all;
}

}  // namespace

ParsedUnit::ParsedUnit()
    : style_(llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>()),
      printer_(stream_, style_.get()) {
  style_->IgnoreWarnings = true;
  style_->ShowPresumedLoc = true;
}

ParsedUnit::~ParsedUnit() {
  mangler_ = nullptr;
  if (action_) action_->EndSourceFile();
}

absl::StatusOr<std::unique_ptr<ParsedUnit>> ParsedUnit::parse(const UnitSource& source,
                                                              int architecture) {
  absl::StatusOr<std::unique_ptr<ParsedUnit>> strict = parse_once(source, architecture);
  if (strict.ok()) return strict;
  // nvcc overlooks errors in a template that has no instance, and libraries such as Eigen have
  // some.
  UnitSource lax = source;
  lax.command.emplace_back("-fdelayed-template-parsing");
  absl::StatusOr<std::unique_ptr<ParsedUnit>> unit = parse_once(lax, architecture);
  if (!unit.ok()) return strict;
  (*unit)->code.delays_templates = true;
  return unit;
}

absl::StatusOr<std::unique_ptr<ParsedUnit>> ParsedUnit::parse_once(const UnitSource& source,
                                                                   int architecture) {
  // The host's pass gives the warnings. With built-ins, Clang would fold the device's functions as
  // the host's.
  std::vector<std::string> command = source.command;
  if (architecture == kHost) {
    command.insert(command.end(), {"--cuda-host-only", "-w"});
  } else {
    command.insert(command.end(),
                   {"--cuda-device-only", "--cuda-gpu-arch=sm_75", "-w", "-fno-builtin",
                    "-fno-fast-math", "-U_FORTIFY_SOURCE", "-U__CUDA_ARCH__",
                    absl::StrCat("-D__CUDA_ARCH__=", architecture, "0"),
                    source.options.contract ? "-ffp-contract=on" : "-ffp-contract=off"});
  }
  std::vector<const char*> argv(command.size());
  std::ranges::transform(command, argv.begin(), &std::string::c_str);
  std::unique_ptr<ParsedUnit> unit(new ParsedUnit);
  clang::CreateInvocationOptions how;
  how.Diags =
      clang::CompilerInstance::createDiagnostics(unit->style_.get(), &unit->printer_, false);
  how.VFS = files_of_unit(source.options);
  std::shared_ptr<clang::CompilerInvocation> invocation = clang::createInvocation(argv, how);
  if (!invocation || how.Diags->hasErrorOccurred()) return absl::DataLossError(unit->diagnostics_);
  clang::CompilerInstance& compiler = unit->compiler_;
  compiler.setInvocation(std::move(invocation));
  compiler.createDiagnostics(&unit->printer_, false);
  compiler.createFileManager(how.VFS);
  auto action = std::make_unique<UnitAction>(*unit);
  if (compiler.createTarget() &&
      action->BeginSourceFile(compiler, compiler.getFrontendOpts().Inputs.front())) {
    unit->action_ = std::move(action);
    llvm::consumeError(unit->action_->Execute());
  }
  if (!unit->action_ || compiler.getDiagnostics().hasErrorOccurred())
    return absl::DataLossError(unit->diagnostics_);
  unit->mangler_.reset(unit->context().createMangleContext());
  return unit;
}

std::string ParsedUnit::symbol_of(const clang::NamedDecl& declaration) const {
  if (!mangler_->shouldMangleDeclName(&declaration)) return declaration.getNameAsString();
  clang::GlobalDecl global;
  if (const auto* constructor = llvm::dyn_cast<clang::CXXConstructorDecl>(&declaration)) {
    global = {constructor, clang::Ctor_Complete};
  } else if (const auto* destructor = llvm::dyn_cast<clang::CXXDestructorDecl>(&declaration)) {
    global = {destructor, clang::Dtor_Complete};
  } else if (declaration.hasAttr<clang::CUDAGlobalAttr>()) {
    global = {declaration.getAsFunction(), clang::KernelReferenceKind::Kernel};
  } else {
    global = &declaration;
  }
  std::string symbol;
  llvm::raw_string_ostream stream(symbol);
  mangler_->mangleName(global, stream);
  return symbol;
}

}  // namespace sarek::ir::frontend
