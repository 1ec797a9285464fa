// Scalar replacement of aggregates: a private array that is only accessed through its name, at
// constant offsets, is some variables, one for each widest access.
#pragma once

#include <optional>
#include <vector>

#include "ir/kernel.h"

namespace sarek::ir {

// The private array that a load or a store names.
std::optional<ArrayId> array_behind(const Stmt& stmt);

// Whether that access has one place, which is aligned and within the array.
bool is_at_fixed_place(const Stmt& access, const Array& array);

// By array: whether its address is used for anything but such accesses.
std::vector<bool> find_escaping_arrays(const Kernel& kernel);

// Leaves the arrays that are `kept`, and all accesses of pointers. Returns whether anything
// changed.
bool replace_arrays_by_scalars(Kernel& kernel, std::vector<bool> kept);

}  // namespace sarek::ir
