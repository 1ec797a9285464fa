#include "tests/doubles/host_compiler.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/doubles/violation.h"
#include "tests/support/scratch.h"

namespace sarek::doubles {
namespace {

std::string between(const std::string& text, const std::string& opening, const char* closing,
                    size_t from = 0) {
  const size_t start = text.find(opening, from) + opening.size();
  return text.substr(start, text.find(closing, start) - start);
}

// extern __shared__ float tile[]; becomes a pointer.
std::string pointer_for_dynamic_array(const std::string& line) {
  const std::string declared = between(line, "extern __shared__ ", "[");
  const std::string type = declared.substr(0, declared.rfind(' '));
  const std::string alignment =
      absl::StrContains(line, "aligned(") ? between(line, "aligned(", ")") : "16";
  return absl::StrCat("static ", type, "* const", declared.substr(type.size()), " = (", type,
                      "*)(shim_dynamic + ", alignment, ");");
}

bool names_warp_operation(const std::string& text) {
  return std::ranges::any_of(std::initializer_list<const char*>{"_sync(", "_sync_", "__syncwarp",
                                                                "_active", "_shuffle", "_ballot"},
                             [&](const char* word) { return absl::StrContains(text, word); });
}

std::string translate(const HostSource& source) {
  std::string text = "#include \"thread_shim.cuh\"\n";
  std::string exports;
  const bool has_warps = names_warp_operation(source.text);
  bool is_in_kernel = false;
  const auto add_export = [&](const std::string& symbol, const std::string& function,
                              const std::string& threads) {
    absl::StrAppend(
        &exports, "extern \"C\" const sarek::shim::Kernel shim_", symbol, " = shim_export<",
        function, ">(", function, ", ",
        has_warps || absl::StrContains(source.text, "__syncthreads") ? "true, " : "false, ",
        threads, ");\n");
  };
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(source.text, '\n'))) {
    is_in_kernel = absl::StrContains(line, "__global__") || (is_in_kernel && line != "}");
    if (is_in_kernel && names_warp_operation(line)) text += "shim_line = __LINE__; ";
    if (has_warps && is_in_kernel && absl::EndsWith(line, "  }"))
      text += "shim_line = __LINE__; shim_meet(0); ";
    // An empty statement only hides a value from the GPU's compiler.
    if (absl::StrContains(line, " asm(\"\"")) continue;
    absl::StrAppend(
        &text,
        absl::StrContains(line, "extern __shared__") ? pointer_for_dynamic_array(line) : line,
        "\n");
    if (!source.name_expressions.empty() || !absl::StrContains(line, "__global__")) continue;
    // As if each thread took all the registers that it may.
    const std::string threads = absl::StrContains(line, "__launch_bounds__")
                                    ? absl::StrCat(std::stoi(between(line, "(", ")")))
                                    : "256";
    const std::string name = between(line, " ", "(", line.rfind(' '));
    add_export(name, name, threads);
  }
  for (size_t i = 0; i < source.name_expressions.size(); ++i)
    add_export(absl::StrCat("lowered_", i), source.name_expressions[i], "1024");
  return text + exports;
}

}  // namespace

std::string compile_for_host(const HostSource& source) {
  const test::Scratch folder;
  folder.write("kernel.cc", translate(source));
  for (const auto& [name, text] : source.headers) folder.write(name, text);
  std::string command = absl::StrCat(
      "cd '", folder.path().string(),
      "' && '" SAREK_HOST_COMPILER "' -std=c++20 -O2 -w -shared -fPIC -fno-gnu-unique -pipe",
      " -fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,float-cast-overflow,"
      "alignment,bool"
      " -fsanitize-undefined-trap-on-error -I. -I'" SAREK_DOUBLES_DIR
      "' kernel.cc -o kernel.so -lm " SAREK_HOST_LINKER " -ffp-contract=off");
  for (const std::string& option : source.options) {
    if (absl::StartsWith(option, "-D") || absl::StartsWith(option, "-I"))
      absl::StrAppend(&command, " '", option, "'");
  }
  require(std::system(command.c_str()) == 0,
          "the host's compiler rejects:\n" + folder.read("kernel.cc"));
  return folder.read("kernel.so");
}

}  // namespace sarek::doubles
