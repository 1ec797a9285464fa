#include "tests/doubles/ptx/lexer.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "tests/doubles/ptx/module.h"

namespace sarek::doubles::ptx {
namespace {

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$';
}

}  // namespace

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = std::min(rest_.find("*/", 2), rest_.size() - 2) + 2;
    } else if (std::isspace(static_cast<unsigned char>(rest_[0])) == 0) {
      return;
    }
    line_ += std::ranges::count(rest_.substr(0, length), '\n');
    rest_.remove_prefix(length);
  }
}

size_t Lexer::token_length() const {
  if (rest_.empty()) return 0;
  const char first = rest_[0];
  if (first == '"') return std::min(rest_.find('"', 1), rest_.size() - 1) + 1;
  if (!is_in_word(first) && first != '%' && first != '.') return 1;
  const bool is_number = first >= '0' && first <= '9';
  bool has_point = false;
  size_t end = 1;
  for (; end < rest_.size(); ++end) {
    const char letter = rest_[end];
    const bool signs_exponent =
        has_point && (letter == '-' || letter == '+') && std::tolower(rest_[end - 1]) == 'e';
    if (is_number && letter == '.') {
      has_point = true;
    } else if (first == '.' && rest_.substr(end).starts_with("::")) {
      ++end;
    } else if (!is_in_word(letter) && !signs_exponent) {
      break;
    }
  }
  return end;
}

std::string_view Lexer::next() {
  skip_blanks();
  const std::string_view token = rest_.substr(0, token_length());
  rest_.remove_prefix(token.size());
  return std::exchange(token_, token);
}

void Lexer::expect(std::string_view token) {
  if (!take(token)) refuse("'" + std::string(token) + "' is expected");
}

std::string_view Lexer::name() {
  if (token_.empty() || is_at_number() || (!is_in_word(token_[0]) && token_[0] != '%'))
    refuse("a name is expected");
  return next();
}

unsigned Lexer::count() {
  if (!is_at_number()) refuse("a number is expected");
  return std::stoul(std::string(next()), nullptr, 0);
}

void Lexer::skip_line() {
  for (const int line = line_; line_ == line && !token_.empty();) next();
}

void Lexer::skip_through(std::string_view token) {
  while (token_ != token && !token_.empty()) next();
  expect(token);
}

void Lexer::refuse(const std::string& why) const {
  throw Violation("PTX line " + std::to_string(line_) + ", at '" + std::string(token_) +
                  "': " + why);
}

}  // namespace sarek::doubles::ptx
