// The compiler driver's way into the front end.
#include <algorithm>

#include "ir/frontend/build_options.h"
#include "ir/frontend/device_pass.h"
#include "ir/text/text.h"
#include "runtime/api/errors.h"
#include "runtime/tooling.h"

namespace sarek::tooling {
namespace {

// IR text has variables only as parameters, and the host may name one that no kernel uses.
ir::Kernel holder_of_variables(const ir::DeviceCode& code) {
  ir::Kernel holder;
  holder.name = "<variables>";
  for (const auto& [symbol, variable] : code.variables) {
    // Its targets would have to come, too. A kernel that uses it has them.
    if (variable.relocations.empty())
      holder.add_parameter("variable", ir::pointer_to(ir::AddressSpace::kGlobal),
                           {.role = variable});
  }
  return holder;
}

}  // namespace

DeviceCode lower_device_code(const std::vector<std::string>& command,
                             const std::string& build_options, int capability) {
  ir::Source options;
  options.device.architecture = capability;
  detail::check(ir::add_build_options(build_options, options));
  const ir::DeviceCode lowered = detail::value_or_throw(ir::run_device_pass(command, options));
  DeviceCode code;
  code.architecture = options.architecture != 0 ? options.architecture : ir::kPortableArchitecture;
  code.respelt_files = lowered.respelt_files;
  const ir::Kernel holder = holder_of_variables(lowered);
  std::vector<const ir::Kernel*> kernels = {&holder};
  for (const auto& [symbol, kernel] : lowered.kernels) {
    if (!kernel.ok()) {
      code.kernels[symbol].refusal = std::string(kernel.status().message());
      continue;
    }
    kernels.push_back(&*kernel);
    code.kernels[symbol] = {kernel->name,
                            "",
                            kernel->static_bytes(ir::AddressSpace::kShared),
                            kernel->static_bytes(ir::AddressSpace::kPrivate),
                            kernel->bounds.max_threads,
                            std::ranges::any_of(kernel->arrays, &ir::Array::is_dynamic)};
  }
  for (const auto& [symbol, variable] : lowered.variables) code.variables[symbol] = variable.name;
  code.ir_text = ir::print(kernels);
  return code;
}

}  // namespace sarek::tooling
