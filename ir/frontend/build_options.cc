#include "ir/frontend/build_options.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/StringSaver.h"

namespace sarek::ir {
namespace {

// They allow what Sarek never does, or concern only messages and debugging.
constexpr absl::string_view kNeedless =
    " -w -Werror -g -O0 -O1 -O2 -O3 -cl-opt-disable -cl-strict-aliasing -cl-kernel-arg-info"
    " -cl-mad-enable -cl-no-signed-zeros -cl-unsafe-math-optimizations"
    " -cl-denorms-are-zero -cl-uniform-work-group-size"
    " -cl-no-subgroup-ifp -cl-nv-verbose -lineinfo --generate-line-info -m64"
    " -c -G -fPIC -forward-unknown-to-host-compiler --generate-dependencies-with-compile"
    " -Wno-deprecated-gpu-targets -static-global-template-stub=false --compress-mode=size ";
// These only allow what Sarek always does, but a source can ask for them.
constexpr std::pair<absl::string_view, const char*> kAnnounced[] = {
    {"--expt-relaxed-constexpr", "__CUDACC_RELAXED_CONSTEXPR__"},
    {"--extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"},
    {"--expt-extended-lambda", "__CUDACC_EXTENDED_LAMBDA__"},
    {"-cl-finite-math-only", "__FINITE_MATH_ONLY__"}};
constexpr absl::string_view kOpenClFlags =
    " -cl-std=CL1.0 -cl-std=CL1.1 -cl-std=CL1.2 -cl-std=CL2.0 -cl-std=CL3.0"
    " -cl-single-precision-constant -cl-fast-relaxed-math -cl-fp32-correctly-rounded-divide-sqrt ";
constexpr absl::string_view kCudaFlags =
    " -use_fast_math -std=c++11 -std=c++14 -std=c++17 -std=c++20 -fmad=true -fmad=false -ftz=true"
    " -ftz=false -prec-div=true -prec-div=false -prec-sqrt=true -prec-sqrt=false -x=cu -nostdinc ";
// Those of nvcc's that take a value, after an equals sign or as the next word: both their names.
constexpr std::pair<absl::string_view, absl::string_view> kWithValue[] = {
    {"-D", "--define-macro"},
    {"-U", "--undefine-macro"},
    {"-I", "--include-path"},
    {"-arch", "--gpu-architecture"},
    {"-gencode", "--generate-code"},
    {"-code", "--gpu-code"},
    {"-std", "--std"},
    {"-fmad", "--fmad"},
    {"-ftz", "--ftz"},
    {"-prec-div", "--prec-div"},
    {"-prec-sqrt", "--prec-sqrt"},
    {"-maxrregcount", "--maxrregcount"},
    {"-Xptxas", "--ptxas-options"},
    {"-isystem", "--system-include"},
    {"-x", "--x"},
    {"-Xcompiler", "--compiler-options"},
    {"-ccbin", "--compiler-bindir"},
    {"-Xcudafe", "--cudafe-options"},
    {"-Xfatbin", "--fatbin-options"},
    {"-diag-suppress", "--diag-suppress"},
    {"-MF", "--dependency-output"},
    {"-t", "--threads"}};

bool lists(absl::string_view list, absl::string_view word) {
  return absl::StrContains(list, absl::StrCat(" ", word, " "));
}

// Double quotes keep spaces within a word. A shell's rules would also take the quotes out of
// -DC='a' and the backslash out of -DC='\n', which OpenCL programs expect to stay, so those are
// escaped.
std::vector<std::string> words_of(absl::string_view text) {
  const std::string escaped = absl::StrReplaceAll(text, {{"'", R"(\')"},
                                                         {R"(\)", R"(\\)"},
                                                         // These are escapes already.
                                                         {R"(\')", R"(\')"},
                                                         {R"(\\)", R"(\\)"},
                                                         {R"(\")", R"(\")"},
                                                         {R"(\ )", R"(\ )"},
                                                         // White space that LLVM does not know.
                                                         {"\f", " "},
                                                         {"\v", " "},
                                                         {absl::string_view("\0", 1), " "}});
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(escaped, saver, words);
  return {words.begin(), words.end()};
}

struct Option {
  std::string name;  // The short one.
  std::optional<std::string> value = std::nullopt;
  bool takes_value = true;
};

Option split_option(absl::string_view word, bool is_cuda) {
  const absl::string_view name = word.substr(0, word.find('='));
  for (const auto& [brief, full] : kWithValue) {
    if (!is_cuda || (name != brief && name != full)) continue;
    if (name == word) return {std::string(brief)};
    return {std::string(brief), std::string(word.substr(name.size() + 1))};
  }
  if (is_cuda && absl::StartsWith(word, "--")) word.remove_prefix(1);
  if (!lists(" -D -I -U ", word.substr(0, 2))) return {std::string(word), std::nullopt, false};
  if (word.size() == 2) return {std::string(word)};
  return {std::string(word.substr(0, 2)), std::string(word.substr(2))};
}

// 90 for sm_90, sm_90a and compute_90. Otherwise 0.
int architecture_in(absl::string_view name) {
  if (!absl::ConsumePrefix(&name, "sm_") && !absl::ConsumePrefix(&name, "compute_")) return 0;
  if (!absl::ConsumeSuffix(&name, "a")) absl::ConsumeSuffix(&name, "f");
  int number = 0;
  return absl::SimpleAtoi(name, &number) && number > 0 && number < 1000 ? number : 0;
}

// Of several, the device would run the newest that it can.
void offer_architecture(int offered, Source& source) {
  const auto [low, high] = std::minmax({offered, source.architecture});
  source.architecture = low == 0 || high <= source.device.architecture ? high : low;
}

// Others, such as -D or -funsigned-char, would change what a kernel means.
bool concerns_only_host_code(absl::string_view options) {
  const std::vector<absl::string_view> each =
      absl::StrSplit(options, absl::ByAnyChar(", '"), absl::SkipEmpty());
  return std::ranges::all_of(each, [](absl::string_view option) {
    return lists(" -fPIC -fpic -fopenmp -pthread ", option) ||
           lists(" -W -O -g ", option.substr(0, 2)) || absl::StartsWith(option, "-fvisibility") ||
           absl::StartsWith(option, "-march=");
  });
}

// Returns false if it is unknown.
bool apply(const Option& option, Source& source) {
  const std::string& name = option.name;
  const std::string value = option.value.value_or("");
  const std::string flag = option.value ? absl::StrCat(name, "=", value) : name;
  if (name == "-D") {
    source.defines.push_back(value);
  } else if (name == "-U") {
    std::erase_if(source.defines, [&](const std::string& define) {
      return define.substr(0, define.find_first_of("=(")) == value;
    });
  } else if (name == "-I" || name == "-isystem") {
    source.include_directories.push_back(value);
  } else if (name == "-arch") {
    source.architecture = architecture_in(value);
    return source.architecture != 0 || lists(" native all all-major ", value);
  } else if (name == "-gencode") {
    const int offered =
        architecture_in(absl::StripPrefix(value.substr(0, value.find(',')), "arch="));
    offer_architecture(offered, source);
    return offered != 0;
  } else if (lists(source.dialect == Dialect::kCuda ? kCudaFlags : kOpenClFlags, flag)) {
    source.flags.push_back(flag);
    source.contract &= flag != "-fmad=false";
  } else {
    // These cannot change a result.
    return lists(" -code -maxrregcount -ccbin -Xcudafe -Xfatbin -diag-suppress -MF -t ", name) ||
           (name == "-Xcompiler" && concerns_only_host_code(value)) ||
           absl::StartsWith(name, "-cl-nv-maxrregcount=") ||
           (name == "-Xptxas" && lists(" -v --verbose -O0 -O1 -O2 -O3 -warn-spills ", value));
  }
  return true;
}

}  // namespace

absl::Status add_build_options(absl::string_view options, Source& source) {
  const std::vector<std::string> words = words_of(options);
  const bool is_cuda = source.dialect == Dialect::kCuda;
  for (auto next = words.begin(); next != words.end();) {
    std::string given = *next++;
    if (given == "-Werror" && !is_cuda && std::ranges::count(words, "-w") == 0)
      source.wants_warnings = true;
    if (lists(kNeedless, given)) continue;
    if (const auto* known =
            std::ranges::find(kAnnounced, given, [](const auto& row) { return row.first; });
        known != std::end(kAnnounced)) {
      source.defines.emplace_back(known->second);
      continue;
    }
    Option option = split_option(given, is_cuda);
    if (option.takes_value && !option.value) {
      if (next == words.end())
        return absl::InvalidArgumentError(
            absl::StrCat("the build option ", given, " lacks its value"));
      option.value = *next;
      absl::StrAppend(&given, " ", *next++);
    }
    if (!apply(option, source)) {
      return absl::InvalidArgumentError(absl::StrCat("'", given,
                                                     "' is no build option that Sarek knows for ",
                                                     is_cuda ? "CUDA C++" : "OpenCL C"));
    }
  }
  return absl::OkStatus();
}

}  // namespace sarek::ir
