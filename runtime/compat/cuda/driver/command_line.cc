#include "runtime/compat/cuda/driver/command_line.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <iterator>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runtime/tooling.h"

namespace sarek::cuda {
namespace {

using Phase = Request::Phase;

// As a shell would split it, at `separators` outside quotes.
Words split_words(absl::string_view text, absl::string_view separators = " \t\r\n") {
  Words words(1);
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\' && quote != '\'' && at + 1 < text.size()) {
      words.back() += text[++at];
    } else if (quote != 0 ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote != 0 ? '\0' : letter;
    } else if (quote == 0 && absl::StrContains(separators, letter)) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  return words;
}

Words items_of(const std::string& list) { return absl::StrSplit(list, ',', absl::SkipEmpty()); }

// The rest of the line, and what has been made of it so far.
struct Parser {
  std::deque<std::string> words;
  Request request;
  Words unknown = {};
  bool forwards_unknown = false;
  int files_read = 0;

  void insert(const Words& more) { words.insert(words.begin(), more.begin(), more.end()); }
  void end_at(Phase phase) { request.phase = std::max(request.phase, phase); }
  void define(const std::string& name) { request.cuda_options.push_back("-D" + name); }

  void read_file(const std::string& path) {
    constexpr int kMaxFiles = 1000;
    std::ifstream file(path);
    if (!file || std::filesystem::is_directory(path))
      refuse("cannot read the option file '", path, "'");
    if (++files_read > kMaxFiles) refuse("the option file '", path, "' includes itself");
    const std::string text(std::istreambuf_iterator<char>(file), {});
    insert(split_words(absl::StripPrefix(text, "\xef\xbb\xbf")));
  }
};

struct Given {
  Parser& parser;
  Request& request;
  const std::string& name;  // The short one.
  const std::string& value;

  template <typename T>
  T choice(const std::map<std::string, T>& choices) const {
    if (const auto found = choices.find(value); found != choices.end()) return found->second;
    std::string all;
    for (const auto& [known, meaning] : choices)
      absl::StrAppend(&all, all.empty() ? "" : ", ", known);
    refuse(name, " takes one of ", all, ", and not '", value, "'");
  }
};

struct Option {
  enum class Value : uint8_t { kNone, kOne, kAttached };  // The last may also follow without a gap.

  std::string brief;
  std::string full;
  Value value;
  void (*apply)(const Given&);
};

void have_no_effect(const Given& /*given*/) {}

void pass_to_front_end(const Given& given) {
  absl::StrAppend(&given.request.device_options, " ", given.name, given.value.empty() ? "" : "=",
                  given.value);
}

void add_folders(const Given& given) {
  for (const std::string& folder : items_of(given.value)) {
    if (!tooling::holds_nvidias_headers(folder))
      given.request.compiler_options.insert(given.request.compiler_options.end(),
                                            {given.name, folder});
  }
}

void add_compiler_option(const Given& given) {
  given.request.compiler_options.push_back(given.name +
                                           absl::StrReplaceAll(given.value, {{"\\,", ","}}));
}

void add_dependency_option(const Given& given) {
  if (given.name == "-M" || given.name == "-MM") given.parser.end_at(Phase::kPreprocess);
  given.request.dependency_options.push_back(given.name);
  if (!given.value.empty()) given.request.dependency_options.push_back(given.value);
}

void add_linker_items(const Given& given) {
  for (const std::string& item : items_of(given.value))
    given.request.linker_options.push_back(given.name + item);
}

void refuse_nvidias_code(const Given& given) {
  refuse(given.name,
         " asks for NVIDIA's code, which Sarek makes only at run time; 'sarek compile --emit ptx' "
         "shows it");
}

void choose_host_compiler(const Given& given) {
  const std::filesystem::path path = given.value;
  given.request.host_compiler = is_directory(path) ? path / "g++" : path;
}

const std::vector<Option>& options() {
  using enum Option::Value;
  static const std::vector<Option> all = {
      {"-o", "--output-file", kOne, [](const Given& g) { g.request.output = g.value; }},
      {"-odir", "--output-directory", kOne,
       [](const Given& g) { g.request.output_folder = g.value; }},
      {"-c", "--compile", kNone, [](const Given& g) { g.parser.end_at(Phase::kCompile); }},
      {"-dc", "--device-c", kNone, [](const Given& g) { g.parser.insert({"-c", "-rdc=true"}); }},
      {"-dw", "--device-w", kNone, [](const Given& g) { g.parser.end_at(Phase::kCompile); }},
      {"-E", "--preprocess", kNone, [](const Given& g) { g.parser.end_at(Phase::kPreprocess); }},
      {"-dlink", "--device-link", kNone,
       [](const Given& g) { g.parser.end_at(Phase::kDeviceLink); }},
      {"-lib", "--lib", kNone, [](const Given& g) { g.parser.end_at(Phase::kArchive); }},
      {"-link", "--link", kNone, have_no_effect},
      {"-shared", "--shared", kNone,
       [](const Given& g) { g.request.linker_options.push_back(g.name); }},
      {"-V", "--version", kNone, [](const Given& g) { g.parser.end_at(Phase::kVersion); }},
      {"-h", "--help", kNone, [](const Given& g) { g.parser.end_at(Phase::kHelp); }},
      {"-v", "--verbose", kNone, [](const Given& g) { g.request.is_verbose = true; }},
      {"-dryrun", "--dryrun", kNone,
       [](const Given& g) { g.request.is_verbose = g.request.is_dry = true; }},
      {"-x", "--x", kOne,
       [](const Given& g) {
         g.request.language = g.choice<SourceKind>(
             {{"cu", SourceKind::kCuda}, {"c++", SourceKind::kCpp}, {"c", SourceKind::kC}});
       }},
      {"-std", "--std", kOne,
       [](const Given& g) {
         g.request.standard = g.choice<int>(
             {{"c++03", 11}, {"c++11", 11}, {"c++14", 14}, {"c++17", 17}, {"c++20", 20}});
       }},
      {"-D", "--define-macro", kAttached, add_compiler_option},
      {"-U", "--undefine-macro", kAttached, add_compiler_option},
      {"-O", "--optimize", kAttached, add_compiler_option},
      {"-g", "--debug", kNone, add_compiler_option},
      {"-pg", "--profile", kNone, [](const Given& g) { g.request.host_options.push_back(g.name); }},
      {"-I", "--include-path", kAttached, add_folders},
      {"-isystem", "--system-include", kOne, add_folders},
      {"-include", "--pre-include", kOne, add_folders},
      {"-L", "--library-path", kAttached, add_linker_items},
      {"-l", "--library", kAttached, add_linker_items},
      {"-M", "--generate-dependencies", kNone, add_dependency_option},
      {"-MM", "--generate-nonsystem-dependencies", kNone, add_dependency_option},
      {"-MD", "--generate-dependencies-with-compile", kNone, add_dependency_option},
      {"-MMD", "--generate-nonsystem-dependencies-with-compile", kNone, add_dependency_option},
      {"-MP", "--generate-dependency-targets", kNone, add_dependency_option},
      {"-MF", "--dependency-output", kOne, add_dependency_option},
      {"-MT", "--dependency-target-name", kOne, add_dependency_option},
      {"-optf", "--options-file", kOne,
       [](const Given& g) {
         const Words files = items_of(g.value);
         for (auto file = files.rbegin(); file != files.rend(); ++file) g.parser.read_file(*file);
       }},
      {"-ccbin", "--compiler-bindir", kOne, choose_host_compiler},
      {"-Xcompiler", "--compiler-options", kOne,
       [](const Given& g) {
         std::ranges::move(split_words(g.value, " \t,"),
                           std::back_inserter(g.request.host_options));
       }},
      {"-Xlinker", "--linker-options", kOne,
       [](const Given& g) {
         for (const std::string& word : split_words(g.value, " \t,"))
           g.request.linker_options.insert(g.request.linker_options.end(), {g.name, word});
       }},
      {"-forward-unknown-to-host-compiler", "--forward-unknown-to-host-compiler", kNone,
       [](const Given& g) { g.parser.forwards_unknown = true; }},
      {"-forward-unknown-opts", "--forward-unknown-opts", kNone,
       [](const Given& g) { g.parser.forwards_unknown = true; }},
      {"-cudart", "--cudart", kOne,
       [](const Given& g) {
         g.request.links_runtime =
             g.choice<bool>({{"none", false}, {"shared", true}, {"static", true}});
       }},
      {"-default-stream", "--default-stream", kOne,
       [](const Given& g) {
         if (g.choice<bool>({{"legacy", false}, {"null", false}, {"per-thread", true}}))
           g.request.compiler_options.emplace_back("-DCUDA_API_PER_THREAD_DEFAULT_STREAM");
       }},
      {"-rdc", "--relocatable-device-code", kOne,
       [](const Given& g) {
         g.request.is_relocatable = g.choice<bool>({{"false", false}, {"true", true}});
         if (g.request.is_relocatable) g.parser.define("__CUDACC_RDC__");
       }},
      {"-extended-lambda", "--extended-lambda", kNone,
       [](const Given& g) { g.parser.define("__CUDACC_EXTENDED_LAMBDA__"); }},
      {"-expt-extended-lambda", "--expt-extended-lambda", kNone,
       [](const Given& g) { g.parser.insert({"-extended-lambda"}); }},
      {"-expt-relaxed-constexpr", "--expt-relaxed-constexpr", kNone,
       [](const Given& g) { g.parser.define("__CUDACC_RELAXED_CONSTEXPR__"); }},
      {"-w", "--disable-warnings", kNone, [](const Given& g) { g.request.hides_warnings = true; }},
      {"-Werror", "--Werror", kOne,
       [](const Given& g) {
         g.request.refuses_warnings |= absl::StrContains(g.value, "all-warnings");
       }},
      {"-arch", "--gpu-architecture", kOne,
       [](const Given& g) {
         if (!g.value.empty() && absl::ascii_isdigit(g.value[0]))
           refuse("-arch takes a name, such as sm_", g.value);
         pass_to_front_end(g);
       }},
      {"-m", "--machine", kOne, [](const Given& g) { g.choice<bool>({{"64", true}}); }},
      {"-run", "--run", kNone, [](const Given& g) { g.request.runs_program = true; }},
      {"-gencode", "--generate-code", kOne,
       [](const Given& g) {
         pass_to_front_end({g.parser, g.request, g.name, g.value.substr(0, g.value.find(','))});
       }},
      {"-use_fast_math", "--use_fast_math", kNone, pass_to_front_end},
      {"-fmad", "--fmad", kOne, pass_to_front_end},
      {"-ftz", "--ftz", kOne, pass_to_front_end},
      {"-prec-div", "--prec-div", kOne, pass_to_front_end},
      {"-prec-sqrt", "--prec-sqrt", kOne, pass_to_front_end},
      {"-ptx", "--ptx", kNone, refuse_nvidias_code},
      {"-cubin", "--cubin", kNone, refuse_nvidias_code},
      {"-fatbin", "--fatbin", kNone, refuse_nvidias_code},
      // These concern NVIDIA's own tools and their messages, or are hints. None changes a result.
      {"-code", "--gpu-code", kOne, have_no_effect},
      {"-G", "--device-debug", kNone, have_no_effect},
      {"-lineinfo", "--generate-line-info", kNone, have_no_effect},
      {"-m64", "--m64", kNone, have_no_effect},
      {"-maxrregcount", "--maxrregcount", kOne, have_no_effect},
      {"-Xptxas", "--ptxas-options", kOne, have_no_effect},
      {"-Xcudafe", "--cudafe-options", kOne, have_no_effect},
      {"-Xfatbin", "--fatbin-options", kOne, have_no_effect},
      {"-Xnvlink", "--nvlink-options", kOne, have_no_effect},
      {"-t", "--threads", kAttached, have_no_effect},
      {"-split-compile", "--split-compile", kOne, have_no_effect},
      {"-dopt", "--dopt", kOne, have_no_effect},
      {"-err-no", "--display-error-number", kNone, have_no_effect},
      {"-compress-mode", "--compress-mode", kOne, have_no_effect},
      {"-no-compress", "--no-compress", kNone, have_no_effect},
      {"-keep", "--keep", kNone, have_no_effect},
      {"-keep-dir", "--keep-dir", kOne, have_no_effect},
      {"-res-usage", "--resource-usage", kNone, have_no_effect},
      {"-src-in-ptx", "--source-in-ptx", kNone, have_no_effect},
      {"-dlto", "--dlink-time-opt", kNone, have_no_effect},
      {"-restrict", "--restrict", kNone, have_no_effect},
      {"-extra-device-vectorization", "--extra-device-vectorization", kNone, have_no_effect},
      {"-diag-suppress", "--diag-suppress", kOne, have_no_effect},
      {"-Wno-deprecated-gpu-targets", "--Wno-deprecated-gpu-targets", kNone, have_no_effect},
      {"-Wno-deprecated-declarations", "--Wno-deprecated-declarations", kNone, have_no_effect},
      {"-Wreorder", "--Wreorder", kNone, have_no_effect},
      {"-allow-unsupported-compiler", "--allow-unsupported-compiler", kNone, have_no_effect},
      {"-forward-unknown-to-host-linker", "--forward-unknown-to-host-linker", kNone,
       have_no_effect},
  };
  return all;
}

// Returns false if there is no such option.
bool take_option(Parser& parser, const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  auto option = std::ranges::find_if(
      options(), [&](const Option& one) { return name == one.brief || name == one.full; });
  std::optional<std::string> value;
  if (option != options().end()) {
    if (name != word) value = word.substr(name.size() + 1);
  } else {
    option = std::ranges::find_if(options(), [&](const Option& one) {
      return one.value == Option::Value::kAttached && word.starts_with(one.brief) &&
             (one.brief != "-t" || absl::ascii_isdigit(word[2]));
    });
    if (option == options().end()) return false;
    value = word.substr(option->brief.size());
  }
  if (option->value == Option::Value::kNone && value) refuse(name, " takes no value");
  if (option->value != Option::Value::kNone && !value) {
    if (parser.words.empty()) refuse(name, " lacks its value");
    value = std::move(parser.words.front());
    parser.words.pop_front();
  }
  option->apply({parser, parser.request, option->brief, value.value_or("")});
  return true;
}

}  // namespace

Request parse_command_line(const Words& arguments) {
  Parser parser;
  parser.insert(split_words(absl::NullSafeStringView(std::getenv("NVCC_APPEND_FLAGS"))));
  parser.insert(arguments);
  parser.insert(split_words(absl::NullSafeStringView(std::getenv("NVCC_PREPEND_FLAGS"))));
  while (!parser.words.empty()) {
    const std::string word = std::move(parser.words.front());
    parser.words.pop_front();
    if (word.starts_with('@')) {
      parser.read_file(word.substr(1));
    } else if (!word.starts_with('-')) {
      parser.request.inputs.emplace_back(word);
    } else if (!take_option(parser, word)) {
      parser.unknown.push_back(word);
    }
  }
  if (!parser.unknown.empty() && !parser.forwards_unknown)
    refuse("unknown option '", parser.unknown.front(),
           "'; one for the host's compiler goes after -Xcompiler");
  std::ranges::move(parser.unknown, std::back_inserter(parser.request.host_options));
  return std::move(parser.request);
}

std::string list_options() {
  std::string text;
  for (const Option& option : options())
    absl::StrAppend(&text, "  ", option.brief, ", ", option.full,
                    option.value != Option::Value::kNone ? " VALUE" : "", "\n");
  return text;
}

}  // namespace sarek::cuda
