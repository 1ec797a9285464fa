// Expressions as text, with no more parentheses than a reader needs.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"

namespace sarek::backends::source {

// Tightest first.
enum class Binds : uint8_t { kAtom, kPrefix, kProduct, kSum, kBits, kComparison, kLogic, kChoice };

struct Text {
  std::string code;
  Binds binds = Binds::kAtom;

  // As an operand that must bind at least this tightly.
  std::string within(Binds limit) const {
    return binds <= limit ? code : absl::StrCat("(", code, ")");
  }
};

inline Text prefix(absl::string_view symbol, const Text& operand) {
  // Two minus signs would be a decrement.
  const bool clashes = symbol == "-" && operand.code.starts_with('-');
  return {absl::StrCat(symbol, operand.within(clashes ? Binds::kAtom : Binds::kPrefix)),
          Binds::kPrefix};
}

// Only arithmetic chains without parentheses: few readers know how the other operators rank.
inline Text infix(const Text& left, absl::string_view symbol, const Text& right, Binds binds) {
  const bool chains = binds <= Binds::kSum;
  const Binds limit = binds == Binds::kLogic        ? Binds::kComparison
                      : binds == Binds::kComparison ? Binds::kSum
                      : binds == Binds::kSum        ? Binds::kProduct
                                                    : Binds::kPrefix;
  return {absl::StrCat(left.within(chains ? binds : limit), " ", symbol, " ", right.within(limit)),
          binds};
}

inline Text choice(const Text& condition, const Text& if_true, const Text& if_false) {
  return {absl::StrCat(condition.within(Binds::kLogic), " ? ", if_true.within(Binds::kLogic), " : ",
                       if_false.code),
          Binds::kChoice};
}

inline Text call(absl::string_view function, absl::Span<const Text> arguments) {
  const auto code_of = [](std::string* out, const Text& argument) { *out += argument.code; };
  // A function's spelling may start with a cast of its result.
  return {absl::StrCat(function, "(", absl::StrJoin(arguments, ", ", code_of), ")"),
          function.front() == '(' ? Binds::kPrefix : Binds::kAtom};
}

}  // namespace sarek::backends::source
