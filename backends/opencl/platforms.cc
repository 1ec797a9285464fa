#include "backends/opencl/platforms.h"

#include <CL/cl_ext.h>
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace sarek::backends::opencl {
namespace {

using ListPlatforms = decltype(&clGetPlatformIDs);

// Returns OpenCL's code.
cl_int add_platforms(ListPlatforms list, std::vector<cl_platform_id>& platforms) {
  cl_uint count = 0;
  if (const cl_int code = list(0, nullptr, &count); code != CL_SUCCESS || count == 0) return code;
  std::vector<cl_platform_id> own(count);
  const cl_int code = list(count, own.data(), nullptr);
  if (code == CL_SUCCESS) platforms.insert(platforms.end(), own.begin(), own.end());
  return code;
}

// As OCL_ICD_VENDORS has it: a folder of .icd files, one such file, or a driver's library.
std::vector<std::string> libraries_in(const std::filesystem::path& entry) {
  std::error_code error;
  std::set<std::filesystem::path> files;
  for (const auto& file : std::filesystem::directory_iterator(entry, error)) {
    if (file.path().extension() == ".icd") files.insert(file);
  }
  if (error && entry.extension() != ".icd") return {entry};
  if (error) files = {exists(entry, error) ? entry : "/etc/OpenCL/vendors" / entry};
  std::vector<std::string> libraries;
  for (const std::filesystem::path& file : files) {
    std::getline(std::ifstream(file), libraries.emplace_back());
    absl::StripAsciiWhitespace(&libraries.back());
  }
  return libraries;
}

// The loader passes each call on by its handle, so it need not know these.
std::vector<cl_platform_id> hidden_platforms(absl::string_view entries) {
  std::vector<cl_platform_id> platforms;
  for (const absl::string_view entry : absl::StrSplit(entries, ':', absl::SkipEmpty())) {
    for (const std::string& name : libraries_in(std::string(entry))) {
      void* const library = name.empty() ? nullptr : dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
      const auto find = reinterpret_cast<void* (*)(const char*)>(
          library != nullptr ? dlsym(library, "clGetExtensionFunctionAddress") : nullptr);
      if (void* const list = find != nullptr ? find("clIcdGetPlatformIDsKHR") : nullptr)
        add_platforms(reinterpret_cast<ListPlatforms>(list), platforms);
    }
  }
  return platforms;
}

}  // namespace

absl::StatusOr<std::vector<cl_platform_id>> find_platforms(const Api& api) {
  std::vector<cl_platform_id> platforms;
  // This starts the loader, which must have happened before it passes a call on.
  const cl_int code = add_platforms(api.get_platforms.raw, platforms);
  if (const char* entries = std::getenv("SAREK_OPENCL_VENDORS")) {
    for (cl_platform_id hidden : hidden_platforms(entries)) {
      if (std::ranges::count(platforms, hidden) == 0) platforms.push_back(hidden);
    }
  }
  std::erase_if(platforms, [&](cl_platform_id platform) {
    return Reader().text(api.platform_info, platform,
                         cl_platform_info{CL_PLATFORM_ICD_SUFFIX_KHR}) == "SAREK";
  });
  if (!platforms.empty()) return platforms;
  if (code != CL_SUCCESS && code != CL_PLATFORM_NOT_FOUND_KHR) return api.get_platforms.check(code);
  return absl::UnavailableError("OpenCL's loader finds no driver");
}

}  // namespace sarek::backends::opencl
