// The instructions that a WarpInstruction may name: PTX's mma.sync, ldmatrix and movmatrix.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "ir/matrix.h"

namespace sarek::ir {

struct WarpOpcode {
  enum class Kind : uint8_t { kMultiply, kLoad, kTranspose };
  static constexpr int kMaxWords = 24;  // Of results and operands together.

  // The qualifiers may come in any order. Nothing for another instruction, or another shape.
  static std::optional<WarpOpcode> parse(absl::string_view text);
  std::string text() const;

  // The 32-bit words of the results, and then of each operand but an address.
  std::array<int, 4> words() const;
  int oldest_architecture() const;

  Kind kind;
  int matrices = 1;  // Of a load.
  bool transposes = false;
  MatrixShape shape = {};
  std::array<std::string, 4> types = {};  // Of d, a, b and c, as PTX spells them.
  bool saturates = false;
};

// Of such a type.
int bits_of_element(absl::string_view type);

}  // namespace sarek::ir
