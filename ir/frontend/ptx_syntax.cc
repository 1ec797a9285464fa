#include "ir/frontend/ptx_syntax.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace sarek::ir::frontend {
namespace {

std::string without_comments(absl::string_view text) {
  std::string kept;
  while (!text.empty()) {
    const char* end = absl::StartsWith(text, "//")   ? "\n"
                      : absl::StartsWith(text, "/*") ? "*/"
                                                     : nullptr;
    kept += end != nullptr ? ' ' : text.front();
    text.remove_prefix(
        end == nullptr
            ? 1
            : std::min(text.size(), std::min(text.find(end, 2), text.size()) + std::strlen(end)));
  }
  return kept;
}

// Integer constants, with C's operators for arithmetic and bits.
class ConstantExpression {
 public:
  // The same text, unless it is one.
  static std::string folded(const std::string& text) {
    ConstantExpression parser(text);
    const uint64_t value = parser.binary(0);
    return parser.is_valid_ && parser.rest_.empty() ? std::to_string(static_cast<int64_t>(value))
                                                    : text;
  }

 private:
  explicit ConstantExpression(const std::string& text) : rest_(text) {}

  uint64_t binary(size_t level) {
    static constexpr std::array<std::array<const char*, 2>, 6> kLevels = {
        {{"|"}, {"^"}, {"&"}, {"<<", ">>"}, {"+", "-"}, {"*"}}};
    if (level == kLevels.size()) return unary();
    for (uint64_t x = binary(level + 1);;) {
      const auto* const taken = std::ranges::find_if(kLevels[level], [&](const char* sign) {
        return sign != nullptr && absl::ConsumePrefix(&rest_, sign);
      });
      if (taken == kLevels[level].end()) return x;
      const uint64_t y = binary(level + 1);
      switch (**taken) {
        case '|': x |= y; break;
        case '^': x ^= y; break;
        case '&': x &= y; break;
        case '<': x <<= y % 64; break;
        case '>': is_valid_ &= x >> 63 == 0, x >>= y % 64; break;  // It has no types.
        case '+': x += y; break;
        case '-': x -= y; break;
        default: x *= y;
      }
    }
  }

  uint64_t unary() {
    constexpr int kMaxSigns = 64;  // They recur.
    if (!rest_.empty() && absl::StrContains("-~(", rest_.front()) && ++signs_ < kMaxSigns) {
      const char sign = rest_.front();
      rest_.remove_prefix(1);
      if (sign != '(') return sign == '-' ? -unary() : ~unary();
      const uint64_t inner = binary(0);
      is_valid_ &= absl::ConsumePrefix(&rest_, ")");
      return inner;
    }
    const int base = absl::ConsumePrefix(&rest_, "0x") ? 16 : absl::StartsWith(rest_, "0") ? 8 : 10;
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value, base);
    is_valid_ &= error == std::errc{};
    rest_.remove_prefix(end - rest_.begin());
    absl::ConsumePrefix(&rest_, "U");
    return value;
  }

  absl::string_view rest_;
  int signs_ = 0;
  bool is_valid_ = true;
};

std::vector<PtxOperand> operands_in(absl::string_view text) {
  std::vector<PtxOperand> operands;
  std::string word;
  bool is_open = false;
  PtxOperand next;
  const auto end_word = [&] {
    // A plain literal keeps its spelling, which may be a float's.
    if (word.find_first_of("|^&<>+-*~(", word.starts_with('-') ? 1 : 0) != std::string::npos)
      word = ConstantExpression::folded(word);
    if (!word.empty()) next.words.push_back(std::exchange(word, {}));
  };
  for (const char letter : text) {
    if (letter == '{' || letter == '[' || letter == '}' || letter == ']') {
      is_open = letter == '{' || letter == '[';
      next.is_address |= letter == '[';
    } else if (letter == ',' || (letter == '|' && operands.empty() && !next.is_address) ||
               (next.is_address && next.words.empty() && (letter == '+' || letter == '-'))) {
      end_word();
      if (letter == '-') word = "-";
      if (letter == ',' && !is_open) operands.push_back(std::exchange(next, {}));
    } else if (!absl::ascii_isspace(letter)) {
      word += letter;
    }
  }
  end_word();
  if (!next.words.empty()) operands.push_back(std::move(next));
  return operands;
}

}  // namespace

bool PtxStatement::has(absl::string_view qualifier) const {
  return std::ranges::count(qualifiers, qualifier) != 0;
}

std::string PtxStatement::opcode() const {
  return qualifiers.empty() ? name : name + "." + absl::StrJoin(qualifiers, ".");
}

std::optional<std::vector<PtxStatement>> parse_ptx(absl::string_view text) {
  const std::string code = without_comments(text);
  std::vector<PtxStatement> all;
  for (absl::string_view rest : absl::StrSplit(code, ';')) {
    const auto take_word = [&] {
      const absl::string_view word = rest.substr(0, rest.find_first_of(" \t\r\n{[%"));
      rest = absl::StripLeadingAsciiWhitespace(rest.substr(word.size()));
      return word;
    };
    for (rest = absl::StripAsciiWhitespace(rest);
         absl::StartsWith(rest, "{") || absl::StartsWith(rest, "}");
         rest = absl::StripLeadingAsciiWhitespace(rest.substr(1)))
      all.emplace_back().name = rest.front();
    if (rest.empty()) continue;
    PtxStatement& statement = all.emplace_back();
    if (absl::ConsumePrefix(&rest, "@")) {
      statement.guard = std::string(rest.substr(0, rest.find_first_of(" \t\r\n")));
      rest = absl::StripLeadingAsciiWhitespace(rest.substr(statement.guard.size()));
    }
    std::string opcode(take_word());
    while (absl::StartsWith(rest, ".")) opcode += std::string(take_word());
    if (opcode.empty() || opcode.ends_with(':')) return std::nullopt;
    const size_t dot = opcode.find('.', 1);
    statement.name = opcode.substr(0, dot);
    if (dot != std::string::npos)
      statement.qualifiers = absl::StrSplit(opcode.substr(dot + 1), '.');
    statement.operands = operands_in(rest);
    if (std::ranges::any_of(statement.operands,
                            [](const PtxOperand& one) { return one.words.empty(); }))
      return std::nullopt;
  }
  return all;
}

}  // namespace sarek::ir::frontend
