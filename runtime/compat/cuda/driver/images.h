// What goes into the images of a build. With -rdc, a unit that lacks a definition or has one for
// others keeps its source, and the link lowers all such units again, together.
#pragma once

#include <optional>

#include "runtime/compat/cuda/driver/command_line.h"
#include "runtime/compat/cuda/image.h"

namespace sarek::cuda {

// Both warn of the kernels that are not lowered. They throw Clang's diagnostics as a sarek::Error.

// Its source is still whole. `to_embed` leaves it out where it is not needed.
Image lower_unit(const Request& request, const Words& clang_command);
Image to_embed(Image image);

// Of the relocatable units in these objects, and in the request's static libraries. Nothing if none
// lacks a definition.
std::optional<Image> link_units(const Request& request, const Words& objects);

// By its name, which may end in a version.
bool is_shared_library(std::filesystem::path path);

}  // namespace sarek::cuda
