#include "runtime/tooling.h"

#include <algorithm>
#include <set>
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
  fuser.observe(
      [to = std::move(callback), seen = std::set<uint64_t>()](const jit::Kernel& kernel) mutable {
        if (seen.insert(kernel.id).second) to(ir::print(kernel.ir));
      });
}

void on_group(const Device& device, std::function<void(IssuedGroup)> callback) {
  Access::state(device)->on_group = [to = std::move(callback)](const jit::Group& group,
                                                               bool is_fused) {
    IssuedGroup issued;
    for (const jit::Launch* member : group.members) {
      const jit::Kernel& kernel = *member->kernel;
      issued.launches.push_back({kernel.ir.name, {}});
      for (size_t id = 0; id < member->views.size(); ++id) {
        const auto& [storage, bytes] = member->views[id];
        const jit::Kernel::Use use = kernel.uses[id];
        if (!storage || !(use.reads || use.writes)) continue;
        issued.launches.back().uses.push_back({kernel.ir.variables[id].name, storage.get(),
                                               bytes.begin, bytes.end, use.reads, use.writes});
      }
    }
    for (size_t i = 0; is_fused && i < group.verdicts.size(); ++i) {
      const char* rule = name_of(group.verdicts[i]->rule);
      if (std::ranges::count(issued.rules, rule) == 0) issued.rules.emplace_back(rule);
    }
    to(std::move(issued));
  };
}

}  // namespace sarek::tooling
