#include "ir/frontend/frontend.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "ir/frontend/embedded_headers.h"
#include "ir/frontend/lowering.h"
#include "ir/passes/passes.h"
#include "ir/verify.h"
#include "llvm/Support/VirtualFileSystem.h"

namespace sarek::ir {
namespace {

// Exists only in the file system that Clang is given.
constexpr const char* kHeaderDirectory = "/sarek-built-in";

// The prelude holds what kernels want from these.
constexpr const char* kEmptyCudaHeaders[] = {"cuda.h",
                                             "cuda_runtime.h",
                                             "cuda_runtime_api.h",
                                             "device_launch_parameters.h",
                                             "math.h",
                                             "cmath",
                                             "stdint.h",
                                             "cstdint",
                                             "stddef.h",
                                             "cstddef",
                                             "float.h",
                                             "cfloat",
                                             "limits.h",
                                             "climits",
                                             "stdio.h",
                                             "cstdio",
                                             "stdlib.h",
                                             "cstdlib"};

bool is_kernel(const clang::FunctionDecl& function) {
  return function.hasAttr<clang::CUDAGlobalAttr>() || function.hasAttr<clang::OpenCLKernelAttr>();
}

// A kernel that is passed through needs only its signature. That is read in spite of what Clang
// does not know, such as the toolkit's headers and the functions in them.
enum class Reading : uint8_t { kWhole, kSignatures };

class KernelCollector : public clang::ASTConsumer {
 public:
  KernelCollector(Reading reading, std::vector<TranslatedKernel>& kernels)
      : reading_(reading), kernels_(kernels) {}

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (reading_ == Reading::kSignatures || !context.getDiagnostics().hasErrorOccurred())
      collect(*context.getTranslationUnitDecl());
  }

 private:
  void collect(const clang::DeclContext& scope) {
    for (const clang::Decl* declaration : scope.decls()) {
      if (llvm::isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(declaration)) {
        collect(*llvm::cast<clang::DeclContext>(declaration));
      }
      const clang::FunctionDecl* function = declaration->getAsFunction();
      if (function != nullptr && is_kernel(*function) &&
          (function->doesThisDeclarationHaveABody() || function->hasSkippedBody())) {
        add(*function);
      }
    }
  }

  static absl::Status refusal(const clang::FunctionDecl& function, const char* what) {
    const clang::SourceManager& sources = function.getASTContext().getSourceManager();
    return absl::UnimplementedError(absl::StrCat(
        sources.getExpansionLoc(function.getLocation()).printToString(sources), ": kernel '",
        function.getQualifiedNameAsString(), "' is ", what, ", which Sarek does not support"));
  }

  absl::StatusOr<Kernel> lower(const clang::FunctionDecl& function) const {
    if (function.isTemplated()) return refusal(function, "a template");
    try {
      if (reading_ == Reading::kSignatures)
        return frontend::Lowering::signature(function.getASTContext(), function);
      Kernel kernel = frontend::Lowering::lower(function.getASTContext(), function);
      if (const absl::Status status = verify(kernel); !status.ok()) {
        return absl::UnimplementedError(status.message());
      }
      return clean_up(std::move(kernel));
    } catch (const frontend::Unsupported& error) {
      return absl::UnimplementedError(error.what());
    }
  }

  void add(const clang::FunctionDecl& function) {
    const std::string name = function.getQualifiedNameAsString();
    const auto twin = std::ranges::find(kernels_, name, &TranslatedKernel::name);
    if (twin != kernels_.end()) {
      twin->kernel = refusal(function, "overloaded");
    } else {
      kernels_.push_back({name, lower(function)});
    }
  }

  const Reading reading_;
  std::vector<TranslatedKernel>& kernels_;
};

class CollectKernels : public clang::ASTFrontendAction {
 public:
  explicit CollectKernels(Reading reading) : reading_(reading) {}

  std::vector<TranslatedKernel> kernels;

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    if (reading_ == Reading::kSignatures) {
      compiler.getFrontendOpts().SkipFunctionBodies = true;
      compiler.getLangOpts().SpellChecking = false;  // It would take one type for another.
      compiler.getPreprocessor().SetSuppressIncludeNotFoundError(true);
      compiler.getDiagnostics().setSuppressAllDiagnostics(true);
    }
    return std::make_unique<KernelCollector>(reading_, kernels);
  }

 private:
  const Reading reading_;
};

// Arguments for Clang's front end itself. Its driver would search the machine for toolchains.
std::vector<std::string> arguments_for(const Source& source) {
  std::vector<std::string> arguments = {
      "-fsyntax-only",      "-w",
      "-ferror-limit",      "10",
      "-nostdsysteminc",    "-nobuiltininc",
      "-isystem",           kHeaderDirectory,
      "-fnative-half-type", source.contract ? "-ffp-contract=on" : "-ffp-contract=off"};
  if (source.dialect == Dialect::kCuda) {
    arguments.insert(arguments.end(),
                     {"-x", "cuda", "-std=c++20", "-triple", "nvptx64-nvidia-cuda", "-target-cpu",
                      "sm_75", "-fcuda-is-device", "-fgnuc-version=4.2.1", "-include",
                      absl::StrCat(kHeaderDirectory, "/cuda_prelude.cuh")});
  } else {
    arguments.insert(arguments.end(),
                     {"-x", "cl", "-cl-std=CL1.2", "-triple", "spir64", "-fdeclare-opencl-builtins",
                      "-finclude-default-header", "-D__OPENCL_VERSION__=120"});
  }
  for (const std::string& define : source.defines)
    arguments.insert(arguments.end(), {"-D", define});
  for (const std::string& directory : source.include_directories) {
    arguments.insert(arguments.end(), {"-I", directory});
  }
  arguments.push_back(source.path.starts_with('-') ? "./" + source.path : source.path);
  return arguments;
}

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system() {
  const auto headers = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](const char* name, const char* text) {
    headers->addFile(absl::StrCat(kHeaderDirectory, "/", name), 0,
                     llvm::MemoryBuffer::getMemBuffer(text));
  };
  add("cuda_prelude.cuh", frontend::kCudaPrelude);
  add("opencl-c-base.h", frontend::kOpenClBaseHeader);
  for (const char* name : kEmptyCudaHeaders) add(name, "");
  const auto overlay =
      llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(llvm::vfs::getRealFileSystem());
  overlay->pushOverlay(headers);
  return overlay;
}

absl::StatusOr<std::vector<TranslatedKernel>> read(const Source& source, Reading reading) {
  std::string messages;
  llvm::raw_string_ostream message_stream(messages);
  const auto printing = llvm::makeIntrusiveRefCnt<clang::DiagnosticOptions>();
  clang::TextDiagnosticPrinter printer(message_stream, printing.get());

  const std::vector<std::string> arguments = arguments_for(source);
  std::vector<const char*> argv;
  argv.reserve(arguments.size());
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());

  clang::CompilerInstance compiler;
  compiler.createDiagnostics(&printer, false);
  CollectKernels action(reading);
  if (clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), argv,
                                                compiler.getDiagnostics())) {
    compiler.createDiagnostics(&printer, false);  // Again, now that the options are known.
    compiler.setVerboseOutputStream(llvm::nulls());
    compiler.createFileManager(file_system());
    compiler.getPreprocessorOpts().addRemappedFile(
        arguments.back(), llvm::MemoryBuffer::getMemBufferCopy(source.text).release());
    if (compiler.ExecuteAction(action)) return std::move(action.kernels);
  }
  return absl::InvalidArgumentError(absl::StripTrailingAsciiWhitespace(messages));
}

std::shared_ptr<NativeCode> native_code_of(Source source) {
  const auto anchor = [](std::string& path) {
    std::error_code error;
    const std::filesystem::path absolute = std::filesystem::absolute(path, error);
    if (!error) path = absolute.lexically_normal();
  };
  anchor(source.path);
  std::ranges::for_each(source.include_directories, anchor);
  return std::make_shared<NativeCode>(NativeCode{std::move(source), {}});
}

}  // namespace

absl::StatusOr<std::vector<TranslatedKernel>> translate(const Source& source) {
  if (source.pass_through.empty()) return read(source, Reading::kWhole);
  absl::StatusOr<std::vector<TranslatedKernel>> kernels = read(source, Reading::kSignatures);
  // Only a reading that overlooks nothing can say why there is no kernel.
  if (!kernels.ok() || kernels->empty()) return read(source, Reading::kWhole);

  const std::shared_ptr<NativeCode> native = native_code_of(source);
  std::optional<absl::StatusOr<std::vector<TranslatedKernel>>> whole;
  for (auto& [name, kernel] : *kernels) {
    if (std::ranges::count(source.pass_through, name) +
            std::ranges::count(source.pass_through, "*") >
        0) {
      if (!kernel.ok()) continue;
      kernel->native = native;
      native->entries.push_back(name);
      continue;
    }
    // The others are lowered as usual, but an error in the source now fails only them.
    if (!whole) whole = read(source, Reading::kWhole);
    kernel = absl::UnimplementedError(whole->status().message());
    if (!whole->ok()) continue;
    const auto lowered = std::ranges::find(**whole, name, &TranslatedKernel::name);
    if (lowered != (*whole)->end()) kernel = std::move(lowered->kernel);
  }
  return kernels;
}

}  // namespace sarek::ir
