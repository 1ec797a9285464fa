#include "benchmarks/ways/nvcc_kernels.h"

#include <cxxabi.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "absl/strings/str_split.h"
#include "runtime/cli/failure.h"

namespace sarek::benchmarks {
namespace {

std::string whole_file(const std::string& path) {
  const std::ifstream in(path, std::ios::binary);
  if (!in) cli::fail("cannot read ", path);
  std::ostringstream bytes;
  bytes << in.rdbuf();
  return bytes.str();
}

std::vector<std::string> entries_in(const std::string& ptx) {
  constexpr std::string_view kKeyword = ".entry ";
  std::vector<std::string> symbols;
  for (size_t at = ptx.find(kKeyword); at != std::string::npos; at = ptx.find(kKeyword, at)) {
    at += kKeyword.size();
    symbols.push_back(ptx.substr(at, ptx.find('(', at) - at));
  }
  return symbols;
}

// PTX may call a float and an int both .b32, so the types come from the symbol.
std::string signature_of(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!text) cli::fail("the symbol ", symbol, " does not tell its parameters");
  return text.get();
}

}  // namespace

NvccKernels::NvccKernels(const CudaStream& stream,
                         const std::vector<std::filesystem::path>& sources) {
  for (const std::filesystem::path& source : sources) {
    const std::string ptx = whole_file(source.string() + ".ptx");
    const std::string cubin = source.string() + ".cubin";
    const std::string image = std::filesystem::exists(cubin) ? whole_file(cubin) : ptx;
    CUmodule module = nullptr;
    must(stream.calls.module_load(&module, image.c_str()));
    modules_.emplace_back(module, stream.calls.module_unload.raw);
    for (const std::string& symbol : entries_in(ptx)) {
      const std::string signature = signature_of(symbol);
      const size_t open = signature.find('(');
      NvccKernel kernel = {
          nullptr, absl::StrSplit(signature.substr(open + 1, signature.size() - open - 2), ", ",
                                  absl::SkipEmpty())};
      must(stream.calls.module_get_function(&kernel.function, module, symbol.c_str()));
      if (!kernels_.emplace(signature.substr(0, open), std::move(kernel)).second)
        cli::fail("two kernels have the name of ", signature);
    }
  }
}

const NvccKernel& NvccKernels::operator[](const std::string& name) const {
  const auto found = kernels_.find(name);
  if (found == kernels_.end()) cli::fail("nvcc's build has no kernel '", name, "'");
  return found->second;
}

}  // namespace sarek::benchmarks
