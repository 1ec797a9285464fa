// What becomes of a loaded source's includes. A header of the system or of a library may be
// missing. One of the project's own may not, since its macros could change a kernel and leave no
// error. The source's macros are hidden from Sarek's headers, which one such as N or T would break.
#pragma once

#include "ir/frontend/diagnostic_index.h"

namespace sarek::ir::frontend {

// It fills in the index's headers. With `may_give_up`, it stops the parse at one that only the
// machine has.
void watch_includes(clang::Preprocessor& preprocessor, bool may_give_up,
                    DiagnosticIndex& diagnostic_index);

}  // namespace sarek::ir::frontend
