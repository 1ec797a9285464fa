// Clean-up passes. Each keeps a kernel's results to the bit.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ir/kernel.h"

namespace sarek::ir {

// A device may compute a float operation otherwise than the IR defines it, as Vulkan may divide. A
// constant that only fusion brings to such an operation must therefore not be folded.
enum class Folding : uint8_t { kEverything, kIntegersOnly };

// Runs the next six passes. Provers and emitters are written for what it gives.
Kernel clean_up(Kernel kernel, Folding folding = Folding::kEverything);

// Turns early exits into branches where that copies no code.
Body structure_exits(Body body);

// Where a variable is a pointer or null, by a condition, gives its tests that condition, and its
// accesses that pointer.
Kernel split_optional_pointers(Kernel kernel);

// Replaces each pointer variable that has one base by an integer offset from that base.
Kernel resolve_pointers(Kernel kernel);

// Folds constants, propagates copies of invariants, and recognises the global id.
Kernel simplify(Kernel kernel, Folding folding = Folding::kEverything);

// The same for one expression, and without floats.
Expr simplify(const Expr& whole);

// Where both branches of an if end by storing to one address, stores once after it. The store then
// depends on no condition, which is what the epilogue rule and a SIMD device want.
Kernel merge_stores(Kernel kernel);

// Removes statements, variables and arrays that no effect depends on.
Kernel remove_dead_code(Kernel kernel);

// Gives a variable that is used again for another value a new name for that, as far as no branch or
// loop merges the two. Each can then be an invariant, or have a shape of its own.
Kernel split_variables(Kernel kernel);

// Leaves no pointer variable and no pointer comparison. Every address is then a parameter, an
// array or a number, plus offsets, and the only other use of a pointer is a bitcast of a parameter.
Kernel flatten_pointers(Kernel kernel);

// Makes parameters of some variables that are never assigned, after those that there are.
void append_parameters(Kernel& kernel, std::vector<std::pair<VarId, Parameter>> added);

// The kernel with three more parameters, which are added to the global ids that take an offset.
// Nothing if there are none.
std::optional<Kernel> with_global_offset(Kernel kernel);

// The kernel with one more i64 parameter for each pointer that a launch gives it, which is added to
// that, in bytes. It can then be given the start of an allocation, and reach all of it.
Kernel with_pointer_offsets(Kernel kernel);

// The kernel for one choice of formats and samplers, without the parts of images that it then does
// not need. `values` has a word for each parameter that selects_code(), in order.
bool selects_code(const Parameter& parameter);
Kernel with_fixed_formats(Kernel kernel, std::span<const uint32_t> values);

// Of those that `may_go`, or of all. Returns the former ids of the parameters that are left.
std::vector<VarId> remove_unused_parameters(Kernel& kernel,
                                            bool (*may_go)(const Parameter&) = nullptr);

}  // namespace sarek::ir
