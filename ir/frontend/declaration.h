// What a kernel's source says of it and of its parameters.
#pragma once

#include "clang/AST/Decl.h"
#include "ir/frontend/frontend.h"

namespace sarek::ir::frontend {

// Of a kernel in OpenCL C, spelt as clGetKernelArgInfo and clGetKernelInfo prescribe.
Declaration declaration_of(const clang::FunctionDecl& kernel);

}  // namespace sarek::ir::frontend
