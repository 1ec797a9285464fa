#include "ir/frontend/build_options.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace sarek::ir {
namespace {

// They allow what Sarek never does, or concern only messages and debugging.
constexpr absl::string_view kNeedless =
    " -w -Werror -g -O0 -O1 -O2 -O3 -cl-opt-disable -cl-strict-aliasing -cl-kernel-arg-info"
    " -cl-mad-enable -cl-no-signed-zeros -cl-unsafe-math-optimizations -cl-finite-math-only"
    " -cl-denorms-are-zero -cl-uniform-work-group-size"
    " -cl-no-subgroup-ifp -cl-nv-verbose -lineinfo --expt-relaxed-constexpr --extended-lambda"
    " --expt-extended-lambda ";
constexpr absl::string_view kOpenClFlags =
    " -cl-std=CL1.0 -cl-std=CL1.1 -cl-std=CL1.2 -cl-std=CL2.0 -cl-std=CL3.0"
    " -cl-single-precision-constant -cl-fast-relaxed-math -cl-fp32-correctly-rounded-divide-sqrt ";
constexpr absl::string_view kCudaFlags =
    " -use_fast_math -std=c++11 -std=c++14 -std=c++17 -std=c++20 ";

bool lists(absl::string_view list, absl::string_view word) {
  return absl::StrContains(list, absl::StrCat(" ", word, " "));
}

// Quotes keep spaces within a word.
std::vector<std::string> words_of(absl::string_view text) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\' && i + 1 < text.size() && absl::StrContains("\"' \\", text[i + 1])) {
      words.back() += text[++i];
    } else if (quote != 0 ? letter == quote : letter == '"') {
      quote = quote != 0 ? '\0' : letter;
    } else if (quote != 0 || !absl::ascii_isspace(letter)) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

}  // namespace

absl::Status add_build_options(absl::string_view options, Source& source) {
  const std::vector<std::string> words = words_of(options);
  const bool is_cuda = source.dialect == Dialect::kCuda;
  for (auto next = words.begin(); next != words.end();) {
    const std::string& given = *next++;
    if (lists(kNeedless, given)) continue;
    absl::string_view word = given;
    if (is_cuda && absl::StartsWith(word, "--")) word.remove_prefix(1);
    absl::string_view rest = word;
    if (absl::ConsumePrefix(&rest, "-D") || absl::ConsumePrefix(&rest, "-I")) {
      if (rest.empty() && next == words.end())
        return absl::InvalidArgumentError(
            absl::StrCat("the build option ", given, " lacks its value"));
      (word[1] == 'D' ? source.defines : source.include_directories)
          .emplace_back(rest.empty() ? *next++ : std::string(rest));
    } else if (int number = 0; is_cuda && absl::ConsumePrefix(&rest, "-arch=sm_") &&
                               absl::SimpleAtoi(rest, &number) && number > 0 && number < 1000) {
      source.architecture = number;
    } else if (lists(is_cuda ? kCudaFlags : kOpenClFlags, word)) {
      source.flags.emplace_back(word);
    } else {
      return absl::InvalidArgumentError(absl::StrCat("'", given,
                                                     "' is no build option that Sarek knows for ",
                                                     is_cuda ? "CUDA C++" : "OpenCL C"));
    }
  }
  return absl::OkStatus();
}

}  // namespace sarek::ir
