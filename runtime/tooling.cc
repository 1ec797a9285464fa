#include "runtime/tooling.h"

#include <utility>

#include "backends/formats.h"
#include "ir/text/text.h"
#include "runtime/state.h"

namespace sarek::tooling {

using detail::Access;

std::vector<std::string> formats() { return backends::format_names(); }

std::string emit(const Module& module, const std::vector<std::string>& names,
                 const EmitOptions& options) {
  std::vector<const ir::Kernel*> kernels;
  kernels.reserve(names.size());
  for (const std::string& name : names) kernels.push_back(&Access::state(module[name])->kernel->ir);
  return detail::value_or_throw(
      backends::show(kernels, options.format, options.architecture, options.may_contract));
}

void on_fused_kernel(const Device& device, std::function<void(std::string)> callback) {
  jit::Fuser& fuser = Access::state(device)->fuser;
  if (!callback) return fuser.observe(nullptr);
  fuser.observe([to = std::move(callback)](const ir::Kernel& kernel) { to(ir::print(kernel)); });
}

}  // namespace sarek::tooling
