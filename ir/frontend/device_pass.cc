#include "ir/frontend/device_pass.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/Attr.h"
#include "clang/AST/GlobalDecl.h"
#include "clang/AST/Mangle.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Frontend/Utils.h"
#include "clang/Lex/Preprocessor.h"
#include "ir/frontend/budget.h"
#include "ir/frontend/chevrons.h"
#include "ir/frontend/lower_kernel.h"
#include "llvm/ADT/SetVector.h"

namespace sarek::ir {
namespace {

struct ParsedUnit {
  DeviceCode code;
  std::map<std::string, frontend::CallTree> calls;
  std::exception_ptr failure;  // Clang's frames cannot be unwound.
};

class ChevronJoiner final : public clang::PPCallbacks {
 public:
  ChevronJoiner(clang::SourceManager& sources, DeviceCode& code) : sources_(sources), code_(code) {}

  // Before the file is first read.
  void respell(clang::FileEntryRef file) {
    if (!seen_.insert(&file.getFileEntry()).second) return;
    const auto text = sources_.getFileManager().getBufferForFile(file);
    const std::optional<std::string> joined =
        text ? frontend::join_chevrons((*text)->getBuffer()) : std::nullopt;
    if (!joined) return;
    sources_.overrideFileContents(file,
                                  llvm::MemoryBuffer::getMemBufferCopy(*joined, file.getName()));
    code_.respelt_files[file.getName().str()] = *joined;
  }

  void InclusionDirective(clang::SourceLocation /*hash*/, const clang::Token& /*directive*/,
                          llvm::StringRef /*name*/, bool /*is_angled*/,
                          clang::CharSourceRange /*range*/, clang::OptionalFileEntryRef file,
                          llvm::StringRef /*folder*/, llvm::StringRef /*relative*/,
                          const clang::Module* /*module*/, bool /*imported*/,
                          clang::SrcMgr::CharacteristicKind kind) override {
    if (file && kind == clang::SrcMgr::C_User) respell(*file);
  }

 private:
  clang::SourceManager& sources_;
  DeviceCode& code_;
  absl::flat_hash_set<const clang::FileEntry*> seen_;
};

class UnitConsumer final : public clang::ASTConsumer {
 public:
  UnitConsumer(const Source& options, ParsedUnit& unit) : options_(options), unit_(unit) {}

  // Instances of templates come this way, too.
  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (const clang::Decl* declaration : group) note(*declaration);
    return true;
  }
  void HandleCXXStaticMemberVarInstantiation(clang::VarDecl* variable) override { note(*variable); }

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (context.getDiagnostics().hasErrorOccurred()) return;
    try {
      lower_all(context);
    } catch (...) {
      unit_.failure = std::current_exception();
    }
  }

 private:
  void note(const clang::Decl& declaration) {
    if (llvm::isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(declaration)) {
      for (const clang::Decl* inner : llvm::cast<clang::DeclContext>(declaration).decls())
        note(*inner);
    }
    if (declaration.isTemplated()) return;
    if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(&declaration);
        function != nullptr && function->hasAttr<clang::CUDAGlobalAttr>() &&
        function->doesThisDeclarationHaveABody())
      kernels_.insert(function);
    // Clang gives plain constants an attribute of their own accord.
    const auto* constant = declaration.getAttr<clang::CUDAConstantAttr>();
    if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(&declaration);
        variable != nullptr && !variable->hasAttr<clang::CUDASharedAttr>() &&
        (variable->hasAttr<clang::CUDADeviceAttr>() ||
         (constant != nullptr && !constant->isImplicit())))
      variables_.insert(variable);
  }

  void lower_all(clang::ASTContext& context) {
    const std::unique_ptr<clang::MangleContext> mangler(context.createMangleContext());
    const auto symbol_of = [&](clang::GlobalDecl declaration) {
      const auto* named = llvm::cast<clang::NamedDecl>(declaration.getDecl());
      if (!mangler->shouldMangleDeclName(named)) return named->getNameAsString();
      std::string symbol;
      llvm::raw_string_ostream stream(symbol);
      mangler->mangleName(declaration, stream);
      return symbol;
    };
    std::map<std::string, int> namesakes;
    for (const clang::FunctionDecl* function : kernels_) {
      std::string name = frontend::Lowering::name_of(*function);
      if (const int count = ++namesakes[name]; count > 1) absl::StrAppend(&name, " #", count);
      const std::string symbol = symbol_of({function, clang::KernelReferenceKind::Kernel});
      const frontend::CallTree& calls =
          unit_.calls.try_emplace(symbol, *function, false).first->second;
      unit_.code.kernels[symbol] = frontend::lower_kernel(
          *function, name, calls, {true, frontend::FastMath::of(options_)}, options_);
    }
    for (const clang::VarDecl* variable : variables_) {
      try {
        const ModuleVariable lowered = frontend::Lowering::module_variable(*variable);
        unit_.code.variables[symbol_of(variable)] = lowered;
      } catch (const frontend::Unsupported&) {
        continue;  // Each kernel that uses it says why.
      }
    }
  }

  const Source& options_;
  ParsedUnit& unit_;
  llvm::SetVector<const clang::FunctionDecl*> kernels_;
  llvm::SetVector<const clang::VarDecl*> variables_;
};

class UnitAction final : public clang::ASTFrontendAction {
 public:
  UnitAction(const Source& options, ParsedUnit& unit) : options_(options), unit_(unit) {}

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    clang::SourceManager& sources = compiler.getSourceManager();
    auto joiner = std::make_unique<ChevronJoiner>(sources, unit_.code);
    if (const clang::OptionalFileEntryRef main =
            sources.getFileEntryRefForID(sources.getMainFileID()))
      joiner->respell(*main);
    compiler.getPreprocessor().addPPCallbacks(std::move(joiner));
    return std::make_unique<UnitConsumer>(options_, unit_);
  }

 private:
  const Source& options_;
  ParsedUnit& unit_;
};

absl::StatusOr<ParsedUnit> parse_unit(std::vector<std::string> command, const Source& options,
                                      int architecture) {
  // The host's pass gives the warnings. With built-ins, Clang would fold the device's functions as
  // the host's.
  command.insert(
      command.end(),
      {"--cuda-device-only", "--cuda-gpu-arch=sm_75", "-w", "-fno-builtin", "-fno-fast-math",
       "-U_FORTIFY_SOURCE", "-U__CUDA_ARCH__", absl::StrCat("-D__CUDA_ARCH__=", architecture, "0"),
       options.contract ? "-ffp-contract=on" : "-ffp-contract=off"});
  std::vector<const char*> argv(command.size());
  std::ranges::transform(command, argv.begin(), &std::string::c_str);
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  ParsedUnit unit;
  bool is_parsed = false;
  const absl::Status started = frontend::with_deep_stack([&] {
    const auto style = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
    style->IgnoreWarnings = true;
    style->ShowPresumedLoc = true;
    clang::TextDiagnosticPrinter printer(stream, style.get());
    clang::CreateInvocationOptions how;
    how.Diags = clang::CompilerInstance::createDiagnostics(style.get(), &printer, false);
    std::shared_ptr<clang::CompilerInvocation> invocation = clang::createInvocation(argv, how);
    if (!invocation || how.Diags->hasErrorOccurred()) return;
    clang::CompilerInstance compiler;
    compiler.setInvocation(std::move(invocation));
    compiler.createDiagnostics(&printer, false);
    compiler.setVerboseOutputStream(stream);
    UnitAction action(options, unit);
    is_parsed = compiler.ExecuteAction(action);
  });
  if (!started.ok()) return started;
  if (unit.failure) std::rethrow_exception(unit.failure);
  if (!is_parsed) return absl::DataLossError(diagnostics);
  return unit;
}

}  // namespace

absl::StatusOr<DeviceCode> run_device_pass(const std::vector<std::string>& command,
                                           const Source& options) {
  const int architecture = options.architecture != 0 ? options.architecture : kPortableArchitecture;
  absl::StatusOr<ParsedUnit> unit = parse_unit(command, options, architecture);
  if (!unit.ok()) return unit.status();
  // Code for new GPUs often has PTX that cannot be lowered, and a portable version beside it.
  std::optional<absl::StatusOr<ParsedUnit>> older;
  for (auto& [symbol, kernel] : unit->code.kernels) {
    if (kernel.ok() || architecture <= kPortableArchitecture) continue;
    if (!older) older = parse_unit(command, options, kPortableArchitecture);
    if (!older->ok() || !(*older)->calls.contains(symbol)) continue;
    const absl::StatusOr<Kernel>& portable = (*older)->code.kernels.at(symbol);
    if (portable.ok() && !(*older)->calls.at(symbol).may_differ_from(unit->calls.at(symbol)))
      kernel = portable;
  }
  return std::move(unit->code);
}

}  // namespace sarek::ir
