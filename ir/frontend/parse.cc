#include "ir/frontend/parse.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "clang/AST/ASTConsumer.h"
#include "clang/AST/Attr.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "ir/frontend/chevrons.h"
#include "ir/frontend/embedded_headers.h"
#include "ir/frontend/extension_macros.h"
#include "ir/frontend/include_watcher.h"
#include "ir/frontend/standard_library.h"
#include "ir/toolkit_folders.h"
#include "llvm/Support/VirtualFileSystem.h"

namespace sarek::ir::frontend {
namespace {

// nvcc defines it for device code, too.
#ifdef __x86_64__
constexpr const char* kHostMacro = "-D__x86_64__";
constexpr const char* kHostTriple = "x86_64-unknown-linux-gnu";
#else
constexpr const char* kHostMacro = "-D__aarch64__";
constexpr const char* kHostTriple = "aarch64-unknown-linux-gnu";
#endif

class ReadingConsumer final : public clang::ASTConsumer {
 public:
  ReadingConsumer(DiagnosticIndex& diagnostic_index, bool finds_instances, Reader reader,
                  bool& has_read)
      : diagnostic_index_(diagnostic_index),
        finds_instances_(finds_instances),
        reader_(reader),
        has_read_(has_read) {}

  // Host code matters only where it may instantiate a kernel: after the kernel's template, or in a
  // template that something may call from there.
  bool shouldSkipFunctionBody(clang::Decl* declaration) override {
    const clang::FunctionDecl* function = declaration->getAsFunction();
    if (function == nullptr) return false;
    const bool is_users =
        !function->getASTContext().getSourceManager().isInSystemHeader(function->getLocation());
    if (function->hasAttr<clang::CUDAGlobalAttr>()) {
      follows_template_ |= is_users && function->isTemplated();
      return false;
    }
    if (function->hasAttr<clang::CUDADeviceAttr>() ||
        function->getParentFunctionOrMethod() != nullptr)
      return false;
    return !finds_instances_ || !is_users || !(follows_template_ || function->isTemplated());
  }

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (!diagnostic_index_.budget.excess().empty()) return;
    diagnostic_index_.conclude(context);
    reader_(context, diagnostic_index_);
    has_read_ = true;
  }

 private:
  DiagnosticIndex& diagnostic_index_;
  const bool finds_instances_;
  const Reader reader_;
  bool& has_read_;
  bool follows_template_ = false;
};

class ReadingAction final : public clang::ASTFrontendAction {
 public:
  ReadingAction(const DeviceTraits& device, const ParseOptions& options,
                DiagnosticIndex& diagnostic_index, Reader reader)
      : device_(device), options_(options), diagnostic_index_(diagnostic_index), reader_(reader) {}

  bool has_read = false;

 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    compiler.getFrontendOpts().SkipFunctionBodies = compiler.getLangOpts().CUDA;
    // It would take one name for another, and go on.
    compiler.getLangOpts().SpellChecking = !compiler.getLangOpts().CUDA;
    diagnostic_index_.watch(compiler);
    watch_includes(compiler.getPreprocessor(), options_.headers == Headers::kOwnIfEnough,
                   diagnostic_index_);
    if (compiler.getLangOpts().OpenCL)
      hide_unsupported_extensions(device_, compiler.getPreprocessor(), diagnostic_index_);
    return std::make_unique<ReadingConsumer>(diagnostic_index_, options_.finds_instances, reader_,
                                             has_read);
  }

 private:
  const DeviceTraits& device_;
  const ParseOptions options_;
  DiagnosticIndex& diagnostic_index_;
  const Reader reader_;
};

// The number in -std=c++N, or else 20.
int standard_of(const Source& source) {
  int standard = 20;
  for (absl::string_view flag : source.flags) {
    if (absl::ConsumePrefix(&flag, "-std=c++")) standard = 10 * (flag[0] - '0') + (flag[1] - '0');
  }
  return standard;
}

// Arguments for Clang's front end itself. Its driver would search the machine for toolchains.
std::vector<std::string> arguments_for(const Source& source, const ParseOptions& options) {
  const bool is_hosted = options.headers == Headers::kMachines;
  std::vector<std::string> arguments;
  const auto add = [&](std::initializer_list<std::string> more) {
    arguments.insert(arguments.end(), more);
  };
  if (!source.wants_warnings) add({"-w"});
  add({"-fsyntax-only", "-nostdsysteminc", "-nobuiltininc", "-I", kMemoryFolder});
  add({"-fnative-half-type", source.contract ? "-ffp-contract=on" : "-ffp-contract=off"});
  if (!is_hosted) add({"-isystem", kStandInFolder});
  add({"-isystem", kBuiltInFolder});
  for (size_t i = 0; is_hosted && i < system_folders().size(); ++i)
    add({"-isystem", system_folders()[i]});
  add({"-isystem", kLastResortFolder});
  if (source.dialect == Dialect::kCuda) {
    add({"-x", "cuda", "-triple", "nvptx64-nvidia-cuda", "-target-cpu", "sm_75"});
    add({"-fcuda-is-device", "-target-sdk-version=12.0", "-fgnuc-version=4.2.1", "-fno-builtin"});
    // nvcc takes narrowing, `register`, and a macro right after a string.
    add({"-Wno-c++11-narrowing", "-Wno-register", "-Wno-reserved-user-defined-literal"});
    add({"-fcxx-exceptions", "-fcuda-allow-variadic-functions", "-fgnu-keywords"});
    add({"-D__SAREK_LOADED", "-D__CUDACC__", "-D__NVCC__", "-D__CUDA_ARCH_LIST__=__CUDA_ARCH__"});
    add({"-DCUDA_VERSION=12000", "-D__CUDACC_VER_MAJOR__=12", "-D__CUDACC_VER_MINOR__=0",
         "-D__CUDACC_VER_BUILD__=0"});
    add({"-U__CUDA_ARCH__",
         absl::StrCat("-D__CUDA_ARCH__=",
                      source.architecture != 0 ? source.architecture : source.device.architecture,
                      "0")});
    if (options.delays_templates) add({"-fdelayed-template-parsing"});
    if (is_hosted) {
      add({absl::StrCat("-std=c++", std::max(14, standard_of(source))), "-aux-triple",
           kHostTriple});
      add({"-fexceptions", "-fgpu-defer-diag", "-include",
           absl::StrCat(kBuiltInFolder, "sarek_unit.h")});
    } else {
      add({"-std=c++20", kHostMacro, "-include", absl::StrCat(kStandInFolder, "sarek_cuda.h")});
    }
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
    add({"-D__OPENCL_VERSION__=" + version, "-Dcl_khr_subgroups=1",
         "-Dcl_intel_required_subgroup_size=1", "-Dcl_khr_icd=1",
         "-Dcl_khr_image2d_from_buffer=1"});
    // As with the device's own compiler, 0.1 is then a float.
    if (!source.device.has_float64) add({"-cl-single-precision-constant"});
    // Clang would skip it, as it does every attribute that it does not know.
    add({"-Dqcom_reqd_sub_group_size(size)=annotate(\"Qualcomm's wave: \" size)"});
  }
  if (options.has_library && !is_hosted)
    add({"-include", absl::StrCat(kBuiltInFolder, "sarek_library.h")});
  for (const std::string& directory : source.include_directories) {
    if (!holds_nvidias_headers(std::filesystem::path(source.working_directory) / directory))
      add({"-I", directory});
  }
  add({source.path.starts_with('-') ? "./" + source.path : source.path});
  return arguments;
}

// As a header, so that they come after the built-in ones, and count as the user's macros.
std::string definitions_of(const Source& source, Headers headers) {
  std::string text;
  for (std::string define : source.defines) {
    const size_t equals = define.find('=');
    absl::StrAppend(&text, "#define ",
                    equals == std::string::npos ? define + " 1" : define.replace(equals, 1, " "),
                    "\n");
  }
  if (source.dialect != Dialect::kCuda) return text;
  // The stand-ins need C++20, so there the older standards only get their number.
  for (const auto& [standard, number] :
       {std::pair{11, "201103L"}, std::pair{14, "201402L"}, std::pair{17, "201703L"}}) {
    if (headers != Headers::kMachines && standard == standard_of(source))
      absl::StrAppend(&text, "#undef __cplusplus\n#define __cplusplus ", number, "\n");
  }
  return text + "#include <assert.h>\n#include <stdio.h>\n";
}

// The machine's files, with a working directory of their own.
class WatchedFiles final : public llvm::vfs::ProxyFileSystem {
 public:
  explicit WatchedFiles(FileStates& seen)
      : ProxyFileSystem(llvm::vfs::createPhysicalFileSystem().release()), seen_(seen) {}

  llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override {
    if (is_installed_toolkit_header(path.str()))
      return std::make_error_code(std::errc::no_such_file_or_directory);
    note(path);
    return ProxyFileSystem::status(path);
  }
  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(
      const llvm::Twine& path) override {
    if (is_installed_toolkit_header(path.str()))
      return std::make_error_code(std::errc::no_such_file_or_directory);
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

llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system(const Source& source, Headers which,
                                                            FileStates& seen) {
  const auto headers = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  for (const auto& [path, text] : embedded_files())
    headers->addFile(absl::StrCat(kEmbeddedRoot, path), 0, llvm::MemoryBuffer::getMemBuffer(text));
  for (const auto& [path, text] : header_aliases(which == Headers::kOwn))
    headers->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(text));
  for (const auto& [name, text] : source.headers)
    headers->addFile(name.starts_with('/') ? name : kMemoryFolder + name, 0,
                     llvm::MemoryBuffer::getMemBufferCopy(text));
  headers->addFile(kCommandLineFile, 0,
                   llvm::MemoryBuffer::getMemBufferCopy(definitions_of(source, which)));
  const auto overlay = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(
      llvm::makeIntrusiveRefCnt<WatchedFiles>(seen));
  overlay->pushOverlay(headers);
  // If the folder is gone, so are the headers in it, and an include says so.
  if (!source.working_directory.empty())
    std::ignore = overlay->setCurrentWorkingDirectory(source.working_directory);
  return overlay;
}

absl::Status run_clang(const Source& source, const ParseOptions& options, FileStates& seen,
                       Reader reader) {
  const std::vector<std::string> arguments = arguments_for(source, options);
  std::vector<const char*> argv;
  argv.reserve(arguments.size());
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());

  DiagnosticIndex diagnostic_index;
  ReadingAction action(source.device, options, diagnostic_index, reader);
  clang::CompilerInstance compiler;
  compiler.createDiagnostics(&diagnostic_index, false);
  if (clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), argv,
                                                compiler.getDiagnostics())) {
    compiler.createDiagnostics(&diagnostic_index, false);  // Again, now that the options are known.
    compiler.setVerboseOutputStream(llvm::nulls());
    compiler.createFileManager(file_system(source, options.headers, seen));
    compiler.getPreprocessorOpts().Includes.emplace_back(kCommandLineFile);
    const std::optional<std::string> joined =
        source.dialect == Dialect::kCuda ? join_chevrons(source.text) : std::nullopt;
    compiler.getPreprocessorOpts().addRemappedFile(
        arguments.back(),
        llvm::MemoryBuffer::getMemBufferCopy(joined ? *joined : source.text).release());
    compiler.ExecuteAction(action);
  }
  if (action.has_read) return absl::OkStatus();
  if (diagnostic_index.has_given_up) return absl::AbortedError("it needs the machine's headers");
  if (!diagnostic_index.budget.excess().empty())
    return absl::UnimplementedError(diagnostic_index.budget.excess());
  return absl::InvalidArgumentError(diagnostic_index.problems().empty()
                                        ? "Clang has stopped"
                                        : diagnostic_index.problems().front().text);
}

}  // namespace

absl::Status parse(const Source& source, const ParseOptions& options, FileStates& seen,
                   Reader reader) {
  absl::Status status;
  const absl::Status started =
      with_deep_stack([&] { status = run_clang(source, options, seen, reader); });
  return started.ok() ? status : started;
}

}  // namespace sarek::ir::frontend
