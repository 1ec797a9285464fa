// Rerolling: finds one body for several that differ only in integer constants.
#pragma once

#include <optional>
#include <span>

#include "ir/kernel.h"

namespace sarek::jit {

// A kernel that does what `copies[k]` does where its last variable, a u32 that it never writes,
// holds k. The copies have the same parameters, and no arrays. Nothing unless they differ only in
// constants that move in equal steps, or in whether such a constant is added.
std::optional<ir::Kernel> reroll(std::span<const ir::Kernel> copies);

}  // namespace sarek::jit
