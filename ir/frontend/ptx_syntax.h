// The statements of one piece of inline PTX.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace sarek::ir::frontend {

struct PtxOperand {
  // A register or a literal, or several in braces, or a pair around a bar. A '!' stays in front.
  std::vector<std::string> words;
  bool is_address = false;  // In brackets. A second word is then a literal to add.
};

struct PtxStatement {
  std::string guard;                    // The predicate after '@', or empty.
  std::string name;                     // Such as "ld", or "{", "}" or ".reg".
  std::vector<std::string> qualifiers;  // Without their dots.
  std::vector<PtxOperand> operands;

  bool has(absl::string_view qualifier) const;
  std::string opcode() const;
};

// Nothing if it is malformed, or has labels.
std::optional<std::vector<PtxStatement>> parse_ptx(absl::string_view text);

}  // namespace sarek::ir::frontend
