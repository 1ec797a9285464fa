// The host devices take their math functions from SLEEF. Its "finz" functions give the same bits
// in scalar and vector form on every CPU with FMA, and its "cinz" functions do so without.
#pragma once

#include <cstdint>
#include <string>

#include "ir/operations.h"

namespace sarek::backends {

enum class VectorIsa : uint8_t { kSse2, kAvx2, kAvx512, kNeon };

VectorIsa host_vector_isa();
constexpr int vector_bytes(VectorIsa isa) {
  return isa == VectorIsa::kAvx512 ? 64 : isa == VectorIsa::kAvx2 ? 32 : 16;
}

// The symbol of the function for one f32 or f64, or for a whole vector of them. A kernel goes
// through lower_math() before it calls any.
std::string math_symbol(VectorIsa isa, ir::Math function, ir::Type type, bool vector);

// Looks in the process and in this library's dependencies. Null if there is no such symbol.
void* find_host_symbol(const char* name);

}  // namespace sarek::backends
