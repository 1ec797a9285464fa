#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ir/file_states.h"
#include "ir/frontend/diagnostic_index.h"
#include "ir/source.h"

namespace sarek::ir::frontend {

// Holds the macros of the options. It follows the built-in headers, and precedes the source.
inline constexpr const char* kCommandLineFile = "/<command line>";
// Has the headers that a source brings by name. It exists only in the file system that Clang is
// given.
inline constexpr const char* kMemoryFolder = "/sarek-in-memory/";

using Reader = absl::FunctionRef<void(const clang::ASTContext&, const DiagnosticIndex&)>;

enum class Headers : uint8_t {
  kOwn,  // Sarek's alone, with stand-ins for the standard library.
  // The same, but the parse gives up if the source includes another that the machine has.
  kOwnIfEnough,
  kMachines,  // As the compiler driver has them. system_folders() is not empty.
};

struct ParseOptions {
  Headers headers;
  bool has_library;               // It includes sarek_library.h, as kMachines always does.
  bool finds_instances;           // It reads the host functions that may instantiate a kernel.
  bool delays_templates = false;  // Their bodies are parsed only for an instance.
};

// Runs Clang, and calls `reader` whatever errors the source has. `reader` must not throw. Fails
// only if Clang does not get that far, and with kAborted if it gives up. `seen` gains each path of
// the machine that Clang asks about.
absl::Status parse(const Source& source, const ParseOptions& options, FileStates& seen,
                   Reader reader);

}  // namespace sarek::ir::frontend
