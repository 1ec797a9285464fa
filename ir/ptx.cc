#include "ir/ptx.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace sarek::ir {
namespace {

// Those that use the carry flag are missing, since it outlives a statement.
constexpr absl::string_view kPureInstructions =
    " abs add and bfe bfi bfind bmsk brev clz cnot copysign cos cvt div dp2a dp4a ex2 fma fns lg2"
    " lop3 mad mad24 max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp set setp shf"
    " shl shr sin slct sqrt sub szext tanh testp vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4"
    " vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl vshr vsub vsub2"
    " vsub4 xor ";

}  // namespace

bool is_pure_ptx(absl::string_view text) {
  // A special register, an address, a label or a comment.
  for (size_t at = text.find('%'); at != absl::string_view::npos; at = text.find('%', at + 1)) {
    if (at + 1 == text.size() || !absl::ascii_isdigit(text[at + 1])) return false;
  }
  if (text.find_first_of("[:/") != absl::string_view::npos || absl::StrContains(text, ".cc"))
    return false;
  for (const absl::string_view statement : absl::StrSplit(text, ';')) {
    std::vector<absl::string_view> words =
        absl::StrSplit(statement, absl::ByAnyChar(" \t\r\n{}"), absl::SkipEmpty());
    if (!words.empty() && absl::StartsWith(words[0], "@")) words.erase(words.begin());
    if (words.empty() || absl::StartsWith(words[0], ".reg")) continue;
    if (!absl::StrContains(kPureInstructions,
                           absl::StrCat(" ", words[0].substr(0, words[0].find('.')), " ")))
      return false;
  }
  return true;
}

std::string with_explicit_rounding(absl::string_view text) {
  constexpr const char* kSeparators = " \t\r\n{};";
  std::string result;
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    end = std::min(text.find_first_of(kSeparators, start + 1), text.size());
    std::string word(text.substr(start, end - start));
    const size_t dot = word.find('.');
    const std::vector<std::string> parts = absl::StrSplit(
        word.substr(std::min(word.find_first_not_of(kSeparators), word.size())), '.');
    const auto has_one_of = [&](std::initializer_list<const char*> names) {
      return std::ranges::find_first_of(parts, names) != parts.end();
    };
    if (has_one_of({"add", "sub", "mul"}) && !has_one_of({"rn", "rz", "rm", "rp"}) &&
        has_one_of({"f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64"}) &&
        dot != std::string::npos)
      word.insert(dot, ".rn");
    result += word;
  }
  return result;
}

}  // namespace sarek::ir
