// What the command and the compiler driver need beyond the API. This header is not installed, and
// may change at any time.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sarek/sarek.h"

namespace sarek::tooling {

struct EmitOptions {
  std::string format = "ir";      // One of formats().
  std::string architecture = {};  // For PTX, such as "sm_80". The default is the compiler's.
  bool may_contract = false;
  // The kernel is from on_fused_kernel(), so only the views that it calls `restrict` are apart.
  bool is_fused = false;
};

SAREK_API std::vector<std::string> formats();

// Has the sources that `device` loads from now on see the __CUDA_ARCH__ of a GPU such as "sm_90".
// Another name changes nothing, and emit() refuses it.
SAREK_API void assume_architecture(const Device& device, const std::string& architecture);

// The named kernels, which have been lowered, as text. It needs no device.
SAREK_API std::string emit(const Module& module, const std::vector<std::string>& names,
                           const EmitOptions& options);

// The memory of the variables that the module's kernels use, static ones too.
SAREK_API std::vector<Buffer<std::byte>> used_variables(const Module& module);

struct KernelReport {
  std::string name;
  std::string status;  // "ok", "opaque", "error" or "not instantiated", whatever the device.
  std::string reason;
};

// Of the named kernels, or else of all. The instances that the source makes stand for a
// template.
SAREK_API std::vector<KernelReport> report(const Module& module,
                                           const std::vector<std::string>& names);

// Calls `callback` with the IR text of each fused kernel that the device makes from now on. Its
// pointers are `restrict` as far as its first launch allows. It must not use the API.
SAREK_API void on_fused_kernel(const Device& device, std::function<void(std::string)> callback);

// Launches that were issued together.
struct IssuedGroup {
  struct Use {
    std::string parameter;
    const void* allocation;
    int64_t begin;
    int64_t end;
    bool reads;
    bool writes;
  };
  struct Launch {
    std::string kernel;
    std::vector<Use> uses;
  };

  std::vector<Launch> launches;
  std::vector<std::string> rules;  // None if they ran unfused.
};

// The same for each group that a queue issues or a submit plans. No queue may have work yet.
SAREK_API void on_group(const Device& device, std::function<void(IssuedGroup)> callback);

// Build files name such a folder, but its headers do not go with Sarek's.
SAREK_API bool holds_nvidias_headers(const std::filesystem::path& folder);

// All that is needed to read a CUDA translation unit.
struct UnitSource {
  std::vector<std::string> command;  // It would have clang++ read the unit, which is its last word.
  std::string build_options;         // nvcc's.
  std::string working_directory;
  // The user's files, by path. Those that are here are not read from the disk.
  std::map<std::string, std::string> files = {};
};

// Kernels and variables are by their mangled names.
struct UnitCode {
  struct Kernel {
    std::string name;           // In the IR text.
    std::string refusal;        // Why it is not there, with the construct and the line.
    uint64_t shared_bytes = 0;  // Static.
    uint64_t private_bytes = 0;
    uint32_t max_threads = 0;  // Of its launch bounds, or 0.
    bool has_dynamic_shared = false;
    bool lacks_definition = false;  // That is the refusal, so another unit may lift it.
    bool synchronises_grid = false;
  };

  struct ManagedVariable {
    uint64_t bytes = 0;
    std::string contents;  // Its first bytes. Zeros follow.
  };

  std::map<std::string, Kernel> kernels;
  std::map<std::string, std::string> variables;  // Their names in the IR text.
  std::map<std::string, std::string> textures;   // The same for texture and surface references.
  std::map<std::string, ManagedVariable> managed_variables;
  int architecture = 0;
  bool exports_functions = false;
  std::vector<std::string> exported_variables;
  UnitSource source;                       // With all of the user's files.
  std::vector<std::string> respelt_files;  // Clang can read those only with the text in `source`.
  bool delays_templates = false;           // It parses only with -fdelayed-template-parsing.
};

struct DeviceCode {
  std::string ir_text;
  std::vector<UnitCode> units;
};

// The units may use each other's functions and variables. Of several architectures, the newest
// counts that a device of `capability` runs. Throws kCompile with Clang's diagnostics.
SAREK_API DeviceCode lower_device_code(const std::vector<UnitSource>& units, int capability);

}  // namespace sarek::tooling
