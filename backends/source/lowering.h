// Passes that take out of a kernel what some C-like language cannot say. Each keeps its results.
#pragma once

#include "absl/functional/function_ref.h"
#include "ir/kernel.h"

namespace sarek::backends::source {

// Leaves operations on bools and on 32 or 64 bits only. A conversion joins two
// integers, a bool and an integer, a float and such a wide integer, or two floats; f16 widens only
// to f32.
ir::Kernel widen_operations(ir::Kernel kernel);

// Reads and writes byte by byte what is not known to be aligned.
ir::Kernel split_misaligned_accesses(ir::Kernel kernel);

// Turns an atomic on one or two bytes into a loop on the word around them.
ir::Kernel widen_atomics(ir::Kernel kernel);

// Turns an atomic on a private array into a load and a store. GPUs have no such atomics.
ir::Kernel without_private_atomics(ir::Kernel kernel);

// Turns the atomics that are not native into loops on an unsigned compare_exchange.
ir::Kernel expand_atomics(ir::Kernel kernel, absl::FunctionRef<bool(const ir::Atomic&)> is_native);
void append_expanded_atomic(ir::Kernel& kernel, const ir::Atomic& atomic, ir::Body& out);

// Gives the groups that lie within the kernel's bounds a copy of it without guards. On a processor,
// where threads are SIMD lanes, a guard makes every access a masked one, which is several times as
// slow.
ir::Kernel version_interior(ir::Kernel kernel);

// Replaces exits by flags, except those that a `break` can express.
ir::Kernel flatten_exits(ir::Kernel kernel);

// Folds the integer arithmetic that these passes leave behind, and drops what is dead.
ir::Kernel tidy(ir::Kernel kernel);

}  // namespace sarek::backends::source
