// NumPy's .npy files.
#pragma once

#include <filesystem>
#include <iosfwd>

#include "runtime/cli/element_type.h"

namespace sarek::cli {

// The array's elements in C order. Throws unless they are `count` of `type`, in any shape.
Bytes read_npy(const std::filesystem::path& file, ElementType type, size_t count);
Bytes read_npy(std::istream& in, ElementType type, size_t count);

// As an array of one dimension.
void write_npy(const std::filesystem::path& file, ElementType type, const Bytes& elements);

}  // namespace sarek::cli
