// Turns a printf into the records of ir/messages.h.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/frontend/builder.h"

namespace sarek::ir::frontend {

struct FormatPiece {
  // The last two belong to the next text. See ir/messages.h.
  enum class Kind : uint8_t { kText, kNumber, kString };

  std::string text;
  Expr value;  // Null if it has no conversion. A string is a pointer.
  Kind kind = Kind::kText;
  Expr max_length = nullptr;  // Of a string: a u32.
};

// For each argument, its conversion's letter, or an asterisk.
std::string conversion_letters(const std::string& format);

// Each argument is a scalar, or a vector's components. One for %s is a pointer, or the id of a
// text. An error names what is unsupported.
absl::StatusOr<std::vector<FormatPiece>> split_format(const std::string& format,
                                                      const std::vector<Operands>& arguments);

void emit_records(const std::vector<FormatPiece>& pieces, const Expr& buffer, uint32_t capacity,
                  Builder& builder);

}  // namespace sarek::ir::frontend
