#include "ir/frontend/chevrons.h"

#include <vector>

#include "clang/Basic/LangOptions.h"
#include "clang/Lex/Lexer.h"

namespace sarek::ir::frontend {
namespace {

std::vector<llvm::StringRef> spellings_of_tokens(llvm::StringRef text) {
  clang::LangOptions dialect;
  dialect.LineComment = dialect.CPlusPlus = dialect.CPlusPlus11 = dialect.CPlusPlus14 =
      dialect.RawStringLiterals = true;
  clang::Lexer lexer({}, dialect, text.begin(), text.begin(), text.end());
  std::vector<llvm::StringRef> tokens;
  for (clang::Token token; lexer.LexFromRawLexer(token), token.isNot(clang::tok::eof);)
    tokens.emplace_back(lexer.getBufferLocation() - token.getLength(), token.getLength());
  return tokens;
}

}  // namespace

std::optional<std::string> join_chevrons(llvm::StringRef text) {
  const std::vector<llvm::StringRef> tokens = spellings_of_tokens(text);
  std::string joined = text.str();
  bool is_open = false;
  for (size_t first = 1; first < tokens.size(); ++first) {
    const char sign = is_open ? '>' : '<';
    size_t end = first;
    size_t count = 0;
    while (end < tokens.size() && count < 3 &&
           tokens[end].find_first_not_of(sign) == llvm::StringRef::npos)
      count += tokens[end++].size();
    if (tokens[first] == ";") is_open = false;
    // The first is `operator<< <T>`, and the second the end of nested templates.
    if (count != 3 || tokens[first - 1] == "operator" ||
        (is_open && (end == tokens.size() || tokens[end] != "(")))
      continue;
    // What stood between the signs follows them, so that lines keep their numbers.
    std::string moved(count, sign);
    for (size_t at = first + 1; at < end; ++at)
      moved.append(tokens[at - 1].end(), tokens[at].begin());
    joined.replace(tokens[first].begin() - text.begin(), moved.size(), moved);
    is_open = !is_open;
  }
  return joined != text ? std::optional(joined) : std::nullopt;
}

}  // namespace sarek::ir::frontend
