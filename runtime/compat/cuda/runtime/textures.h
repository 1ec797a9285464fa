// Texture and surface objects, and the references that came before them. Each is an Image.
// Thread-safe.
#pragma once

#include "runtime/compat/cuda/runtime/context.h"

namespace sarek::cuda {

// Before a launch. A program may set a reference's modes after it has bound it.
void refresh_texture_references(Context& context);
void destroy_textures(const Context& context);

}  // namespace sarek::cuda
