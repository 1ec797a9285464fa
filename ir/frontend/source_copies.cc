#include "ir/frontend/source_copies.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/collector.h"
#include "ir/frontend/embedded_headers.h"
#include "ir/frontend/parse.h"

namespace sarek::ir::frontend {
namespace {

std::string absolute_path(const std::string& path, const Source& source) {
  return (std::filesystem::path(source.working_directory) / path).lexically_normal();
}

// clBuildProgram takes no headers, so they replace their includes.
std::string with_headers_inlined(const std::string& text,
                                 std::map<std::string, std::string> headers) {
  std::string whole;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar("# \t\r"), absl::SkipEmpty());
    const bool includes = absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "#") &&
                          words.size() >= 2 && words[0] == "include" && words[1].size() > 2;
    const auto header =
        includes ? headers.find(words[1].substr(1, words[1].size() - 2)) : headers.end();
    if (header == headers.end()) {
      absl::StrAppend(&whole, line, "\n");
      continue;
    }
    std::map<std::string, std::string> within = headers;
    within[header->first].clear();
    whole += with_headers_inlined(header->second, std::move(within));
  }
  return whole;
}

}  // namespace

Source snapshot_of(const Source& source, const clang::SourceManager& sources,
                   const DiagnosticIndex& diagnostic_index) {
  Source copy = source;
  for (const DiagnosticIndex::Header& header : diagnostic_index.headers) {
    if (const clang::OptionalFileEntryRef file = sources.getFileEntryRefForID(header.file);
        file && file->getName() != kCommandLineFile && !file->getName().starts_with(kMemoryFolder))
      copy.headers.try_emplace(absolute_path(file->getName().str(), source),
                               sources.getBufferData(header.file));
  }
  return copy;
}

NativeCode native_code_of(const Source& source, const clang::SourceManager& sources,
                          const DiagnosticIndex& diagnostic_index,
                          const absl::flat_hash_set<const clang::IdentifierInfo*>& needed) {
  NativeCode code{source, {}};
  Source& copy = code.source;
  copy.path = absolute_path(copy.path, source);
  for (std::string& folder : copy.include_directories) folder = absolute_path(folder, source);
  if (copy.dialect == Dialect::kOpenCl) {
    if (!copy.headers.empty())
      copy.text = with_headers_inlined(copy.text, std::exchange(copy.headers, {}));
    return code;
  }
  std::map<clang::FileID, std::string> texts = diagnostic_index.device_texts(needed);
  copy.text = std::move(texts.at(sources.getMainFileID()));
  copy.text.resize(std::min(copy.text.size(), copy.text.rfind(kInstanceMark)));
  std::erase_if(copy.headers, [](const auto& header) { return header.first.starts_with('/'); });
  // A header's second inclusion is empty, by its guard.
  for (auto header = diagnostic_index.headers.rbegin(); header != diagnostic_index.headers.rend();
       ++header)
    copy.headers.insert_or_assign(header->spelling, std::move(texts.at(header->file)));
  std::ranges::remove_copy_if(diagnostic_index.foreign_headers,
                              std::back_inserter(code.skipped_headers), is_device_library);
  return code;
}

}  // namespace sarek::ir::frontend
