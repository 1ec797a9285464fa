#include "ir/frontend/standard_library.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/Utils.h"
#include "clang/Lex/HeaderSearchOptions.h"

namespace sarek::ir::frontend {
namespace {

// Clang's driver knows where they are. It need not be installed for that.
std::vector<std::string> find_system_folders() {
  clang::CreateInvocationOptions how;
  how.Diags = clang::CompilerInstance::createDiagnostics(new clang::DiagnosticOptions,
                                                         new clang::IgnoringDiagConsumer);
  const std::unique_ptr<clang::CompilerInvocation> invocation =
      clang::createInvocation({SAREK_CLANG, "-x", "c++", "/dev/null"}, how);
  if (!invocation) return {};
  std::vector<std::string> folders;
  for (const auto& entry : invocation->getHeaderSearchOpts().UserEntries) {
    if (entry.Group == clang::frontend::System || entry.Group == clang::frontend::ExternCSystem)
      folders.push_back(entry.Path);
  }
  const auto has = [&](const char* header) {
    return std::ranges::any_of(folders, [&](const std::filesystem::path& folder) {
      std::error_code ignored;
      return exists(folder / header, ignored);
    });
  };
  // Each compiler has its own. The way to libstdc++ leads through GCC's folder.
  if (!folders.empty() && !has("stddef.h"))
    folders.push_back(folders.front().substr(0, folders.front().rfind("/../../../../")) +
                      "/include");
  if (!has("stddef.h") || !has("type_traits") || !has("stdio.h")) folders.clear();
  return folders;
}

}  // namespace

const std::vector<std::string>& system_folders() {
  static const auto* const folders = new std::vector<std::string>(find_system_folders());
  return *folders;
}

bool is_installed_toolkit_header(const std::string& path) {
  static constexpr std::array kPrefixes = {"cooperative_groups/",
                                           "crt/",
                                           "cublas",
                                           "cuda_",
                                           "cudaTypedefs",
                                           "cudnn",
                                           "cudss",
                                           "cufft",
                                           "cupti",
                                           "curand",
                                           "cusolver",
                                           "cusparse",
                                           "device_",
                                           "driver_",
                                           "host_config.h",
                                           "sm_"};
  return std::ranges::any_of(system_folders(), [&](const std::string& folder) {
    const auto is_its_start = [&](const char* prefix) {
      return path.starts_with(folder + "/" + prefix);
    };
    std::error_code ignored;
    return path.starts_with(folder) && std::ranges::any_of(kPrefixes, is_its_start) &&
           std::filesystem::exists(folder + "/cuda_runtime_api.h", ignored);
  });
}

}  // namespace sarek::ir::frontend
