// In the IR a vector or an aligned struct is its scalars. This makes one access of them again.
#pragma once

#include <span>

#include "ir/kernel.h"

namespace sarek::backends::source {

// Gathers the loads, or the stores, of one aligned piece of up to 16 bytes into a run of
// neighbouring statements, which have one type of at least 32 bits where the piece has that many.
// Loads may also read the gaps between them. The launch's views must be aligned.
enum class VectorsIn : uint8_t { kBuffers, kBuffersAndSharedMemory };
ir::Kernel gather_vector_accesses(ir::Kernel kernel, VectorsIn where);

// How far `other` lies into the vector that `first` starts, if it is a part of it.
std::optional<int> place_in_vector(const ir::Stmt& first, const ir::Stmt& other);

// How many statements at the start are such a run: 2 or 4, or else 1.
size_t vector_length(std::span<const ir::Stmt> statements);

}  // namespace sarek::backends::source
