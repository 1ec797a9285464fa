// nvcc takes "%laneid" in inline PTX, where Clang insists on "%%laneid".
#pragma once

#include "clang/Lex/Preprocessor.h"

namespace sarek::ir::frontend {

class AssemblyEscapes {
 public:
  // For each token on its way to the parser. It rewrites those of an asm statement's text.
  void repair(clang::Token& token, clang::Preprocessor& preprocessor);

 private:
  bool is_in_text_ = false;
};

}  // namespace sarek::ir::frontend
