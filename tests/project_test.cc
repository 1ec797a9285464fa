// The tree itself: its layers, and what its manual shows and links to.
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

// Without their indentation, by their path from the root.
std::map<std::string, Lines> files_below(const std::string& folder,
                                         const std::set<fs::path>& extensions) {
  std::map<std::string, Lines> files;
  const auto add = [&](const fs::path& file) {
    if (!extensions.contains(file.extension())) return;
    std::ifstream in(file);
    Lines& lines = files[file.lexically_relative(SAREK_SOURCE_DIR)];
    for (std::string line; std::getline(in, line);)
      lines.emplace_back(absl::StripAsciiWhitespace(line));
  };
  for (const fs::path& file : fs::recursive_directory_iterator(fs::path(SAREK_SOURCE_DIR) / folder))
    add(file);
  add(SAREK_SOURCE_DIR "/README.md");
  return files;
}

// From the bottom up. A file belongs to the longest of these that its path starts with, and may
// include from its own layer and those below.
const std::vector<Lines> kLayers = {
    {"ir/support/"},
    {"policy/"},
    {"ir/"},
    {"ir/analysis/"},
    {"ir/passes/", "ir/text/"},
    {"ir/affine/", "ir/frontend/"},
    {"backends/"},
    {"backends/cpu/plan/"},
    {"backends/cpu/"},
    {"backends/formats.", "backends/registry.cc"},
    {"jit/cache/"},
    {"jit/compile/"},
    {"jit/kernel/"},
    {"jit/fusion/stage/"},
    {"jit/fusion/rules/", "jit/fusion/rewrites/"},
    {"jit/fusion/"},
    {"sarek/", "runtime/include/", "runtime/npy_header.h", "runtime/tooling.h"},
    {"runtime/sync/"},
    {"runtime/memory/"},
    {"runtime/launch/"},
    {"runtime/schedule/"},
    {"runtime/profile/"},
    {"runtime/execute/"},
    {"runtime/submission/", "runtime/debug/"},
    {"runtime/api/"},
    {"runtime/cli/", "runtime/compat/", "runtime/python/"}};

// -1 for somebody else's header.
int layer_of(const std::string& path) {
  std::pair<size_t, int> longest = {0, -1};
  for (int layer = 0; layer < std::ssize(kLayers); ++layer) {
    for (const std::string& start : kLayers[layer]) {
      if (path.starts_with(start)) longest = std::max(longest, {start.size(), layer});
    }
  }
  return longest.second;
}

bool may_include(const std::string& file, const std::string& header) {
  const auto is_in = [](const std::string& path, std::initializer_list<const char*> folders) {
    return std::ranges::any_of(folders,
                               [&](const char* folder) { return path.starts_with(folder); });
  };
  if (is_in(file, {"runtime/include/"}))
    return is_in(header, {"sarek/"}) || header.find_first_of("./") == std::string::npos;
  if (is_in(file, {"runtime/python/"}))
    return is_in(header, {"sarek/", "runtime/python/", "nanobind/"}) ||
           header.find('/') == std::string::npos;
  if (is_in(header, {"nanobind/", "runtime/python/"})) return false;
  if (is_in(header, {"clang/"})) return is_in(file, {"ir/frontend/"});
  if (is_in(header, {"llvm/"}))
    return is_in(file, {"ir/frontend/", "backends/cpu/", "jit/cache/digest.cc"});
  if (is_in(header, {"tests/", "benchmarks/", ".."})) return false;
  if (is_in(header, {"policy/"}) && is_in(file, {"ir/"})) return false;
  for (const char* client : {"runtime/cli/", "runtime/compat/"}) {
    if (is_in(file, {client}) && layer_of(header) > 0 && !is_in(header, {client}))
      return layer_of(header) == layer_of("sarek/");
  }
  return layer_of(header) <= layer_of(file);
}

TEST(Project, IncludesFollowTheLayers) {
  int count = 0;
  for (const char* layer : {"runtime", "jit", "backends", "policy", "ir"}) {
    for (const auto& [file, lines] : files_below(layer, {".cc", ".h"})) {
      for (const std::string& line : lines) {
        if (!line.starts_with("#include ") || file == "README.md" ||
            file.starts_with("ir/frontend/headers/"))
          continue;
        const Lines parts = absl::StrSplit(line, absl::ByAnyChar("\"<>"));
        EXPECT_TRUE(may_include(file, parts.at(1))) << file << " has " << line;
        ++count;
      }
    }
  }
  EXPECT_GT(count, 1000);
}

// In order, though with gaps. The manual may add comments.
bool is_excerpt(const Lines& excerpt, const Lines& whole) {
  const auto code_of = [](const std::string& line) {
    return std::string(absl::StripAsciiWhitespace(line.substr(0, line.find("//"))));
  };
  auto next = whole.begin();
  return std::ranges::all_of(excerpt, [&](const std::string& line) {
    if (code_of(line).empty()) return true;
    next = std::ranges::find(next, whole.end(), code_of(line), code_of);
    if (next == whole.end()) return false;
    ++next;
    return true;
  });
}

TEST(Project, TheManualsCodeIsFromExamplesThatTheTestsRun) {
  std::map<std::string, Lines> examples = files_below("docs/examples", {".cc", ".cu"});
  examples.merge(files_below("tests/package", {".txt"}));
  int count = 0;
  for (const auto& [page, lines] : files_below("docs", {".md"})) {
    for (auto line = lines.begin(); line != lines.end(); ++line) {
      if (!line->starts_with("```")) continue;
      const auto end = std::find(line + 1, lines.end(), "```");
      ASSERT_NE(end, lines.end()) << page;
      const Lines block(line + 1, end);
      if (*line == "```cpp" || *line == "```cmake") {
        ++count;
        EXPECT_TRUE(std::ranges::any_of(
            examples, [&](const auto& file) { return is_excerpt(block, file.second); }))
            << page << ": " << block.front();
      } else if (block.front().starts_with("sarek_ir")) {
        std::string text;
        for (const std::string& part : block) text += part + "\n";
        EXPECT_EQ(
            Device::open("interpreter").load_source(text, Language::kIr).kernel_names().size(), 1U);
      }
      line = end;
    }
  }
  EXPECT_GT(count, 8);
}

std::string anchor_of(const std::string& heading) {
  std::string anchor = absl::AsciiStrToLower(heading.substr(heading.find(' ') + 1));
  std::ranges::replace(anchor, ' ', '-');
  std::erase_if(anchor, [](char letter) {
    return !absl::ascii_isalnum(letter) && letter != '-' && letter != '_';
  });
  return anchor;
}

TEST(Project, TheManualsLinksLeadSomewhere) {
  const std::map<std::string, Lines> pages = files_below("docs", {".md"});
  for (const auto& [page, lines] : pages) {
    bool is_in_block = false;
    for (const std::string& line : lines) {
      is_in_block ^= line.starts_with("```");
      for (size_t at = line.find("]("); at != std::string::npos; at = line.find("](", at + 1)) {
        const std::pair<std::string, std::string> link =
            absl::StrSplit(line.substr(at + 2, line.find(')', at) - at - 2), '#');
        const bool is_code =
            is_in_block || std::count(line.begin(), line.begin() + at, '`') % 2 != 0;
        if (link.first.starts_with("https:") || is_code) continue;
        const fs::path target =
            link.first.empty() ? fs::path(page)
                               : (fs::path(page).parent_path() / link.first).lexically_normal();
        ASSERT_TRUE(exists(SAREK_SOURCE_DIR / target)) << page << ": " << target;
        EXPECT_TRUE(link.second.empty() || std::ranges::any_of(pages.at(target),
                                                               [&](const std::string& other) {
                                                                 return other.starts_with('#') &&
                                                                        anchor_of(other) ==
                                                                            link.second;
                                                               }))
            << page << ": " << target << " has no " << link.second;
      }
    }
  }
}

}  // namespace
}  // namespace sarek::test
