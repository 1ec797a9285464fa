// A loaded module, as the model of the GPUs sees it: PTX for CUDA, and the host's code for HIP.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tests/doubles/shim_abi.h"

namespace sarek::doubles {

struct Launch {
  void* function;
  shim::Index groups;
  shim::Index threads;
  unsigned shared_bytes;
  void* stream;
  void** parameters;  // One for each argument, unless `extra` has them packed.
  void** extra;
  bool is_cooperative = false;
};

// The allocation that a kernel reaches at an address, or nothing.
using FindMemory = std::function<std::span<char>(const char*)>;

struct KernelCode {
  std::vector<shim::Argument> arguments;
  unsigned argument_bytes;
  unsigned max_threads;
  unsigned static_shared_bytes;
  // Returns 0, or the driver's number for the kernel's fault.
  std::function<int(const Launch&, std::span<const char> arguments, const FindMemory&)> run;
};

// It owns the code and the variables, so it must outlive its kernels.
struct ModuleCode {
  std::string architecture;
  std::function<std::optional<KernelCode>(const std::string& name)> find_kernel;
  std::map<std::string, std::span<char>> variables = {};
};

}  // namespace sarek::doubles
