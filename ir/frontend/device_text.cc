// A source as a device's own compiler gets it.
#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "clang/Lex/Preprocessor.h"
#include "ir/frontend/diagnostic_index.h"

namespace sarek::ir::frontend {
namespace {

// Lines keep their numbers, and directives their effect.
void blank_out(std::string& text, size_t start, size_t end) {
  bool is_directive = false;
  bool starts_line = false;
  for (size_t at = start; at < end; ++at) {
    const char letter = text[at];
    if (letter == '\n') {
      is_directive =
          is_directive && (text[at - 1] == '\\' || (text[at - 1] == '\r' && text[at - 2] == '\\'));
      starts_line = true;
    } else if (letter != ' ' && letter != '\t' && letter != '\r') {
      if (std::exchange(starts_line, false) && letter == '#')
        is_directive = !absl::StrContains(text.substr(at, 10), "pragma");
      if (!is_directive) text[at] = ' ';
    }
  }
}

}  // namespace

std::map<clang::FileID, std::string> DiagnosticIndex::device_texts(
    const absl::flat_hash_set<const clang::IdentifierInfo*>& needed) const {
  const clang::SourceManager& sources = preprocessor_->getSourceManager();
  std::map<clang::FileID, std::string> texts;
  texts[sources.getMainFileID()] = sources.getBufferData(sources.getMainFileID());
  for (const Header& header : headers) texts[header.file] = sources.getBufferData(header.file);
  std::vector<Extent> dropped = host_methods_;
  dropped.insert(dropped.end(), broken_.begin(), broken_.end());
  absl::flat_hash_set<size_t> kept;
  for (const Item& item : items_) {
    const bool is_needed = std::ranges::any_of(
        item.declares, [&](const clang::IdentifierInfo* name) { return needed.contains(name); });
    if (item.is_host_code || (item.problem != nullptr && !is_needed)) {
      dropped.push_back(item.extent);
    } else {
      kept.insert(item.extent.first);
    }
  }
  for (const Extent extent : dropped) {
    // A struct and a variable of it may be one declaration.
    if (kept.contains(extent.first)) continue;
    const auto [file, start] =
        sources.getDecomposedExpansionLoc(tokens_[extent.first].getLocation());
    const clang::SourceLocation last =
        sources.getExpansionRange(tokens_[extent.last].getLocation()).getEnd();
    if (!texts.contains(file) || sources.getFileID(last) != file) continue;
    blank_out(texts.at(file), start,
              sources.getFileOffset(last) +
                  clang::Lexer::MeasureTokenLength(last, sources, preprocessor_->getLangOpts()));
  }
  return texts;
}

}  // namespace sarek::ir::frontend
