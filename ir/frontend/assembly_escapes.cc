#include "ir/frontend/assembly_escapes.h"

#include "absl/strings/ascii.h"

namespace sarek::ir::frontend {

void AssemblyEscapes::repair(clang::Token& token, clang::Preprocessor& preprocessor) {
  namespace kinds = clang::tok;
  is_in_text_ =
      token.is(kinds::kw_asm) ||
      (is_in_text_ && token.isOneOf(kinds::kw_volatile, kinds::l_paren, kinds::string_literal));
  if (!is_in_text_ || !token.is(kinds::string_literal)) return;
  std::string text = preprocessor.getSpelling(token);
  const size_t length = text.size();
  // An operand has at most one letter before its number.
  for (size_t at = text.find('%'); at < text.size() - 2; at = text.find('%', at + 2)) {
    if (absl::ascii_isalpha(text[at + 1]) && absl::ascii_isalpha(text[at + 2]))
      text.insert(at, "%");
  }
  if (text.size() == length) return;
  token.clearFlag(clang::Token::NeedsCleaning);
  preprocessor.CreateString(text, token, token.getLocation(), token.getLocation());
}

}  // namespace sarek::ir::frontend
