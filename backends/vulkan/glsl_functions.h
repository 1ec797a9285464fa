// The helpers that GLSL needs to compute what C does. source/printer.h explains their notation, to
// which expand_glsl() adds:
//   $V          a pair of $T whose sum is the value, with about twice the precision.
//   $inf, $nan  constants of type $T.
//   #name(x)    a power series of x. glsl_math.cc has their coefficients.
#pragma once

#include "backends/source/printer.h"

namespace sarek::backends::vulkan {

// For the IR's exact operations.
std::span<const source::Function> glsl_functions();
// For a driver that splits fma. The one for f32 needs float64.
std::span<const source::Function> exact_fma_functions();
// GLSL has no transcendental functions for double, and those for float may be wrong from the
// eleventh bit on. These keep within the bounds of OpenCL's full profile.
std::span<const source::Function> glsl_math_functions();

std::string expand_glsl(std::string text, ir::Type type);

// Packed operations. Vulkan may round a multiply-add twice, so halves have none.
std::span<const source::Function> half_functions();
std::span<const source::Function> dot_product_functions();

}  // namespace sarek::backends::vulkan
