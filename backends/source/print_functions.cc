#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "backends/source/printer.h"
#include "ir/passes/legalise.h"

namespace sarek::backends::source {
namespace {

absl::string_view take_word(absl::string_view& text) {
  const auto* end =
      std::ranges::find_if(text, [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
  const absl::string_view word = text.substr(0, end - text.begin());
  text.remove_prefix(word.size());
  return word;
}

// Resolves each $[a|b]. They do not nest.
std::string for_width(absl::string_view text, bool is_wide) {
  std::string out;
  for (size_t open = text.find("$["); open != absl::string_view::npos; open = text.find("$[")) {
    const size_t bar = text.find('|', open);
    const size_t close = text.find(']', bar);
    absl::StrAppend(
        &out, text.substr(0, open),
        is_wide ? text.substr(bar + 1, close - bar - 1) : text.substr(open + 2, bar - open - 2));
    text.remove_prefix(close + 1);
  }
  return absl::StrCat(out, text);
}

std::string function_name(ir::Packed which) {
  return absl::StrCat(ir::name_of(which.op), "_", ir::name_of(which.packing));
}

}  // namespace

const Function* Printer::find(absl::string_view name, ir::Type type) const {
  std::vector<std::span<const Function>> tables = function_tables();
  tables.push_back(common_functions());
  for (const std::span<const Function> table : tables) {
    for (const Function& entry : table) {
      if (entry.name == name && absl::StrContains(entry.types, ir::name_of(type))) return &entry;
    }
  }
  return nullptr;
}

std::string Printer::expand(const Function& helper, ir::Type type) {
  const std::string source = expand_more(for_width(helper.text, type.size() == 8), type);
  std::string out;
  for (absl::string_view rest = source; !rest.empty();) {
    const char letter = rest.front();
    rest.remove_prefix(1);
    if (letter == '@') {
      const absl::string_view name = take_word(rest);
      out += function(name, absl::ConsumePrefix(&rest, ".")
                                ? ir::type_named(take_word(rest)).value_or(type)
                                : type);
    } else if (letter != '$') {
      out += letter;
    } else if (const absl::string_view word = take_word(rest); word == "L") {
      out += literal_suffix(type);
    } else {
      const bool is_integer = word == "I" || word == "U";
      const std::string name = type_name(is_integer ? ir::integer_type(type.size(), word == "I")
                                                    : ir::type_named(word).value_or(type));
      out += !style_.is_glsl && absl::StartsWith(rest, "(") ? absl::StrCat("(", name, ")") : name;
    }
  }
  return out;
}

std::string Printer::function(absl::string_view name, ir::Type type) {
  const Function* entry = find(name, type);
  if (entry == nullptr) return default_function(name, type);
  if (!absl::StrContains(entry->text, ";")) return expand(*entry, type);
  std::string own_name = absl::StrCat("sarek_", name, "_", ir::name_of(type));
  if (!added_helpers_.insert(own_name).second) return own_name;

  // The tables start each helper on a line of its own, and may put a comment before it.
  std::string text(absl::StripAsciiWhitespace(expand(*entry, type)));
  size_t start = 0;
  while (absl::StartsWith(text.substr(start, 2), "//")) start = text.find('\n', start) + 1;
  absl::StrAppend(&helpers_, text.insert(start, style_.helper_prefix), "\n\n");
  return own_name;
}

ir::Kernel Printer::legalise(ir::Kernel kernel) const {
  return ir::legalise(std::move(kernel), {[&](const ir::ExprNode& node) {
                        return node.kind == ir::ExprKind::kPacked &&
                               find(function_name(node.packed()), node.operands[0]->type) !=
                                   nullptr;
                      }});
}

Text Printer::packed(const ir::ExprNode& node) {
  return call(function(function_name(node.packed()), node.operands[0]->type),
              packed_operands(node));
}

void Printer::add_helper(const std::string& text) {
  if (added_helpers_.insert(text).second) absl::StrAppend(&helpers_, text, "\n\n");
}

}  // namespace sarek::backends::source
