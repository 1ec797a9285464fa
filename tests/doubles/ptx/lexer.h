// PTX as tokens: names, numbers, strings, single signs, and modifiers such as ".u32".
#pragma once

#include <string>
#include <string_view>

namespace sarek::doubles::ptx {

class Lexer {
 public:
  // The tokens point into the text.
  explicit Lexer(std::string_view text) : rest_(text) { next(); }

  // Empty at the end.
  std::string_view peek() const { return token_; }
  int line() const { return line_; }
  bool is_at_modifier() const { return token_.starts_with('.'); }
  bool is_at_number() const { return !token_.empty() && token_[0] >= '0' && token_[0] <= '9'; }

  std::string_view next();
  bool take(std::string_view token) { return token_ == token && (next(), true); }
  void expect(std::string_view token);
  std::string_view name();
  unsigned count();
  void skip_line();
  void skip_through(std::string_view token);

  [[noreturn]] void refuse(const std::string& why) const;

 private:
  void skip_blanks();
  size_t token_length() const;

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
};

}  // namespace sarek::doubles::ptx
