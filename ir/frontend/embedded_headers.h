// Headers that kernels see. The build embeds them, so that the library needs no files of its own.
#pragma once

namespace sarek::ir::frontend {

extern const char* const kCudaPrelude;       // cuda_prelude.cuh
extern const char* const kOpenClBaseHeader;  // Clang's opencl-c-base.h

}  // namespace sarek::ir::frontend
