// Turns a printf into the records of ir/messages.h.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/frontend/builder.h"

namespace sarek::ir::frontend {

struct FormatPiece {
  std::string text;
  Expr value;  // Null if it has no conversion.
};

// The letter of each conversion that takes an argument.
std::string conversion_letters(const std::string& format);

// Each argument is a scalar, or a vector's components. An error names what is unsupported.
absl::StatusOr<std::vector<FormatPiece>> split_format(const std::string& format,
                                                      const std::vector<Operands>& arguments);

void emit_records(const std::vector<FormatPiece>& pieces, const Expr& buffer, uint32_t capacity,
                  Builder& builder);

}  // namespace sarek::ir::frontend
