#include "ir/frontend/includes.h"

#include "clang/Basic/LangOptions.h"
#include "clang/Lex/Lexer.h"

namespace sarek::ir {
namespace {

// Without line splices and trigraphs.
std::string cleaned(llvm::StringRef raw, const clang::LangOptions& dialect) {
  std::string text;
  for (const char* next = raw.begin(); next < raw.end();) {
    const auto [letter, size] = clang::Lexer::getCharAndSizeNoWarn(next, dialect);
    text += letter;
    next += size;
  }
  return text;
}

// Returns whether it could name them all.
bool collect_includes(const std::string& text, const clang::LangOptions& dialect,
                      std::set<std::string>& names) {
  clang::Lexer lexer({}, dialect, text.data(), text.data(), text.data() + text.size());
  clang::Token token;
  for (bool follows_hash = false;;) {
    lexer.LexFromRawLexer(token);
    if (token.is(clang::tok::eof)) return true;
    const bool names_directive = follows_hash && !token.isAtStartOfLine();
    follows_hash = token.is(clang::tok::hash) && token.isAtStartOfLine();
    if (token.isNot(clang::tok::raw_identifier)) continue;
    const std::string word = cleaned(token.getRawIdentifier(), dialect);
    if (word.starts_with("__has_include") || word == "__has_embed") return false;
    if (!names_directive) continue;
    if (word == "error" || word == "warning") {
      // A "/*" in a message starts no comment.
      lexer.setParsingPreprocessorDirective(true);
      lexer.ReadToEndOfLine();
    } else if (word == "include" || word == "include_next" || word == "import" || word == "embed") {
      lexer.LexIncludeFilename(token);
      if (!token.isOneOf(clang::tok::header_name, clang::tok::string_literal)) return false;
      const std::string name = cleaned({token.getLiteralData(), token.getLength()}, dialect);
      if (!name.ends_with(name.starts_with('<') ? '>' : '"')) return false;
      names.insert(name.substr(1, name.size() - 2));
    }
  }
}

}  // namespace

std::optional<std::set<std::string>> included_names(const std::string& text) {
  // Trigraphs, raw strings and digit separators move the ends of comments and literals.
  clang::LangOptions c;
  c.LineComment = c.Digraphs = true;
  clang::LangOptions cpp = c;
  c.Trigraphs = true;
  cpp.CPlusPlus = cpp.CPlusPlus11 = cpp.CPlusPlus14 = cpp.RawStringLiterals = true;
  std::set<std::string> names;
  if (!collect_includes(text, c, names) || !collect_includes(text, cpp, names)) return std::nullopt;
  return names;
}

}  // namespace sarek::ir
