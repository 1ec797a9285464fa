// Runs PTX on the host, by NVIDIA's manual. It is the oracle of the CUDA back end, so it shares no
// code with Sarek. It expects text that ptxas accepts, and does not repeat ptxas's type checks.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sarek::doubles::ptx {

// Text that is not understood, or behaviour that the manual leaves undefined. Names the line.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Where a parameter lies in its block.
struct Slice {
  unsigned offset;
  unsigned size;
};

struct Function;

struct Kernel {
  const Function* function = nullptr;
  std::vector<Slice> parameters;
  unsigned parameter_bytes = 0;
  unsigned max_threads = 0;   // 0 if it states none.
  unsigned shared_bytes = 0;  // Static. Those at the module's scope count for every kernel.
  unsigned dynamic_start = 0;
};

// In .global or .const memory. Its address on the device is the host's.
struct Variable {
  std::span<char> bytes;
  bool is_constant;
  std::shared_ptr<char> storage;
};

struct Module {
  // Decodes every instruction, and throws Violation at the first that it does not know.
  explicit Module(std::string_view text);
  ~Module();

  int architecture = 0;  // 90 for sm_90.
  std::map<std::string, Kernel> kernels;
  std::map<std::string, Variable> variables;
  std::map<std::string, std::unique_ptr<Function>> functions;
  bool has_incoherent_loads = false;
};

struct Grid {
  std::array<unsigned, 3> groups;
  std::array<unsigned, 3> threads;
  unsigned dynamic_bytes;
  std::span<const char> arguments;
  // The allocation that holds an address, or nothing.
  std::function<std::span<char>(const char*)> find_memory;
  bool is_cooperative = false;
};

enum class Ending { kCompleted, kTrapped, kAssertionFailed };

// Each thread runs alone until it has to wait, so a missing barrier shows even within a warp.
// Registers, shared and local memory start as garbage. Throws Violation at
//   - an access that is misaligned, or outside its allocation or its space;
//   - ld.global.nc of bytes that this launch has written;
//   - a divergent barrier, and lanes that wait for each other for ever.
Ending run(const Module& module, const Kernel& kernel, const Grid& grid);

}  // namespace sarek::doubles::ptx
