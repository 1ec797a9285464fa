#include "ir/frontend/parse.h"

#include <algorithm>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/Attr.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "ir/frontend/embedded_headers.h"
#include "ir/frontend/extension_macros.h"
#include "llvm/Support/VirtualFileSystem.h"

namespace sarek::ir::frontend {
namespace {

// These exist only in the file system that Clang is given.
constexpr const char* kBuiltInFolder = "/sarek-built-in/";
constexpr const char* kMemoryFolder = "/sarek-in-memory/";

// nvcc defines it for device code, too.
#ifdef __x86_64__
constexpr const char* kHostMacro = "-D__x86_64__";
#else
constexpr const char* kHostMacro = "-D__aarch64__";
#endif

class ReadingConsumer final : public clang::ASTConsumer {
 public:
  ReadingConsumer(DiagnosticIndex& diagnostic_index, Reader reader, bool& has_read)
      : diagnostic_index_(diagnostic_index), reader_(reader), has_read_(has_read) {}

  bool shouldSkipFunctionBody(clang::Decl* declaration) override {
    const clang::FunctionDecl* function = declaration->getAsFunction();
    return function != nullptr && !function->hasAttr<clang::CUDADeviceAttr>() &&
           !function->hasAttr<clang::CUDAGlobalAttr>() &&
           function->getParentFunctionOrMethod() == nullptr;
  }

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (!diagnostic_index_.budget.excess().empty()) return;
    diagnostic_index_.conclude(context);
    reader_(context, diagnostic_index_);
    has_read_ = true;
  }

 private:
  DiagnosticIndex& diagnostic_index_;
  const Reader reader_;
  bool& has_read_;
};

class ReadingAction final : public clang::ASTFrontendAction {
 public:
  ReadingAction(const DeviceTraits& device, DiagnosticIndex& diagnostic_index, Reader reader)
      : device_(device), diagnostic_index_(diagnostic_index), reader_(reader) {}

  bool has_read = false;

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    compiler.getFrontendOpts().SkipFunctionBodies = compiler.getLangOpts().CUDA;
    // It would take one name for another, and go on.
    compiler.getLangOpts().SpellChecking = !compiler.getLangOpts().CUDA;
    diagnostic_index_.watch(compiler);
    if (compiler.getLangOpts().OpenCL)
      hide_unsupported_extensions(device_, compiler.getPreprocessor(), diagnostic_index_);
    return std::make_unique<ReadingConsumer>(diagnostic_index_, reader_, has_read);
  }

 private:
  const DeviceTraits& device_;
  DiagnosticIndex& diagnostic_index_;
  const Reader reader_;
};

// Arguments for Clang's front end itself. Its driver would search the machine for toolchains.
std::vector<std::string> arguments_for(const Source& source, bool with_library) {
  std::vector<std::string> arguments = {"-fsyntax-only",
                                        "-w",
                                        "-nostdsysteminc",
                                        "-nobuiltininc",
                                        "-isystem",
                                        kBuiltInFolder,
                                        "-I",
                                        kMemoryFolder,
                                        "-fnative-half-type",
                                        source.contract ? "-ffp-contract=on" : "-ffp-contract=off"};
  const auto add = [&](std::initializer_list<std::string> more) {
    arguments.insert(arguments.end(), more);
  };
  if (source.dialect == Dialect::kCuda) {
    // nvcc takes narrowing, `register`, and a macro right after a string.
    add({"-x",
         "cuda",
         "-std=c++20",
         "-triple",
         "nvptx64-nvidia-cuda",
         "-target-cpu",
         "sm_75",
         "-fcuda-is-device",
         "-fgnuc-version=4.2.1",
         "-fno-builtin",
         "-fcxx-exceptions",
         "-Wno-c++11-narrowing",
         "-Wno-register",
         "-Wno-reserved-user-defined-literal",
         "-fcuda-allow-variadic-functions",
         "-fgnu-keywords",
         kHostMacro,
         "-U__CUDA_ARCH__",
         absl::StrCat("-D__CUDA_ARCH__=",
                      source.architecture != 0 ? source.architecture : source.device.architecture,
                      "0"),
         "-include",
         absl::StrCat(kBuiltInFolder, "sarek_cuda.h")});
  } else {
    add({"-x", "cl", "-cl-std=CL1.2", "-triple", "spir64", "-fdeclare-opencl-builtins",
         "-finclude-default-header", "-Wno-incompatible-pointer-types", "-Wno-implicit-int",
         "-Wno-int-conversion"});
    std::string version = "120";
    for (const std::string& flag : source.flags) {
      if (flag == "-cl-std=CL2.0" || flag == "-cl-std=CL3.0")
        version = flag.substr(flag.size() - 3, 1) + "00";
      add({flag});
    }
    // Clang has sub-groups in every version, but gives their macro only from 2.0 on.
    add({"-D__OPENCL_VERSION__=" + version, "-Dcl_khr_subgroups=1"});
    // As with the device's own compiler, 0.1 is then a float.
    if (!source.device.has_float64) add({"-cl-single-precision-constant"});
    // Clang would skip it, as it does every attribute that it does not know.
    add({"-Dqcom_reqd_sub_group_size(size)=annotate(\"sarek: qcom_reqd_sub_group_size\")"});
  }
  if (with_library) add({"-include", absl::StrCat(kBuiltInFolder, "sarek_library.h")});
  for (const std::string& directory : source.include_directories) add({"-I", directory});
  add({source.path.starts_with('-') ? "./" + source.path : source.path});
  return arguments;
}

// As a header, so that they come after the built-in ones, and count as the user's macros.
std::string definitions_of(const Source& source) {
  std::string text;
  for (std::string define : source.defines) {
    const size_t equals = define.find('=');
    absl::StrAppend(&text, "#define ",
                    equals == std::string::npos ? define + " 1" : define.replace(equals, 1, " "),
                    "\n");
  }
  if (source.dialect != Dialect::kCuda) return text;
  // The built-in headers need C++20, so the older standards only get their number.
  for (const auto& [flag, number] :
       {std::pair{"-std=c++11", "201103L"}, std::pair{"-std=c++14", "201402L"},
        std::pair{"-std=c++17", "201703L"}}) {
    if (std::ranges::count(source.flags, flag) != 0)
      absl::StrAppend(&text, "#undef __cplusplus\n#define __cplusplus ", number, "\n");
  }
  return text + "#include <assert.h>\n";
}

// The machine's files, with a working directory of their own.
class WatchedFiles final : public llvm::vfs::ProxyFileSystem {
 public:
  explicit WatchedFiles(FileStates& seen)
      : ProxyFileSystem(llvm::vfs::createPhysicalFileSystem().release()), seen_(seen) {}

  llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override {
    note(path);
    return ProxyFileSystem::status(path);
  }
  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(
      const llvm::Twine& path) override {
    // A pipe or a device might never end.
    if (const auto kind = ProxyFileSystem::status(path);
        kind && !kind->isDirectory() &&
        (!kind->isRegularFile() || kind->getSize() > kMaxSourceBytes)) {
      return std::make_error_code(std::errc::file_too_large);
    }
    note(path);
    return ProxyFileSystem::openFileForRead(path);
  }

 private:
  void note(const llvm::Twine& path) {
    llvm::SmallString<256> absolute;
    path.toVector(absolute);
    const bool is_known = !makeAbsolute(absolute);
    const auto [entry, is_new] = seen_.try_emplace(std::string(absolute));
    if (is_new && is_known) entry->second = state_of_file(entry->first);
  }

  FileStates& seen_;
};

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system(const Source& source,
                                                            FileStates& seen) {
  const auto headers = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  for (const auto& list : {embedded_files(), header_aliases()}) {
    for (const auto& [name, text] : list)
      headers->addFile(absl::StrCat(kBuiltInFolder, name), 0,
                       llvm::MemoryBuffer::getMemBuffer(text));
  }
  for (const auto& [name, text] : source.headers)
    headers->addFile(name.starts_with('/') ? name : kMemoryFolder + name, 0,
                     llvm::MemoryBuffer::getMemBufferCopy(text));
  headers->addFile(kCommandLineFile, 0,
                   llvm::MemoryBuffer::getMemBufferCopy(definitions_of(source)));
  const auto overlay = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(
      llvm::makeIntrusiveRefCnt<WatchedFiles>(seen));
  overlay->pushOverlay(headers);
  // If the folder is gone, so are the headers in it, and an include says so.
  if (!source.working_directory.empty())
    std::ignore = overlay->setCurrentWorkingDirectory(source.working_directory);
  return overlay;
}

absl::Status run_clang(const Source& source, bool with_library, FileStates& seen, Reader reader) {
  const std::vector<std::string> arguments = arguments_for(source, with_library);
  std::vector<const char*> argv;
  argv.reserve(arguments.size());
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());

  DiagnosticIndex diagnostic_index;
  ReadingAction action(source.device, diagnostic_index, reader);
  clang::CompilerInstance compiler;
  compiler.createDiagnostics(&diagnostic_index, false);
  if (clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), argv,
                                                compiler.getDiagnostics())) {
    compiler.createDiagnostics(&diagnostic_index, false);  // Again, now that the options are known.
    compiler.setVerboseOutputStream(llvm::nulls());
    compiler.createFileManager(file_system(source, seen));
    compiler.getPreprocessorOpts().Includes.emplace_back(kCommandLineFile);
    compiler.getPreprocessorOpts().addRemappedFile(
        arguments.back(), llvm::MemoryBuffer::getMemBufferCopy(source.text).release());
    compiler.ExecuteAction(action);
  }
  if (action.has_read) return absl::OkStatus();
  if (!diagnostic_index.budget.excess().empty())
    return absl::UnimplementedError(diagnostic_index.budget.excess());
  return absl::InvalidArgumentError(diagnostic_index.problems().empty()
                                        ? "Clang has stopped"
                                        : diagnostic_index.problems().front().text);
}

}  // namespace

absl::Status parse(const Source& source, bool with_library, FileStates& seen, Reader reader) {
  absl::Status status;
  const absl::Status started =
      with_deep_stack([&] { status = run_clang(source, with_library, seen, reader); });
  return started.ok() ? status : started;
}

}  // namespace sarek::ir::frontend
