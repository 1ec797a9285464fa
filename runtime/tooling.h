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

// Whether its driver says so. A processor behind OpenCL or Vulkan is none.
SAREK_API bool is_gpu(const Device& device);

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
  std::string status;  // "ok", "opaque" or "error", whatever the device.
  std::string reason;
};

// Of the named kernels, or else of all. The instances that the source launches stand for a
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

// The device code of a CUDA translation unit. Kernels and variables are by their mangled names.
struct DeviceCode {
  struct Kernel {
    std::string name;           // In the IR text.
    std::string refusal;        // Why it is not there, with the construct and the line.
    uint64_t shared_bytes = 0;  // Static.
    uint64_t private_bytes = 0;
    uint32_t max_threads = 0;  // Of its launch bounds, or 0.
    bool has_dynamic_shared = false;
  };

  std::string ir_text;
  int architecture = 0;
  std::map<std::string, Kernel> kernels;
  std::map<std::string, std::string> variables;  // Their names in the IR text.
  // By path: the files that Clang can read only with this text.
  std::map<std::string, std::string> respelt_files;
};

// `command` would have clang++ read the unit. `build_options` are nvcc's, of which the newest
// architecture counts that a device of `capability` runs. Throws kCompile with Clang's diagnostics.
SAREK_API DeviceCode lower_device_code(const std::vector<std::string>& command,
                                       const std::string& build_options, int capability);

}  // namespace sarek::tooling
