#include "runtime/tooling.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "backends/formats.h"
#include "ir/text/text.h"
#include "runtime/api/module_state.h"

namespace sarek::tooling {

using detail::Access;

std::vector<std::string> formats() { return backends::format_names(); }

void assume_architecture(const Device& device, const std::string& architecture) {
  if (int number = 0; absl::SimpleAtoi(absl::StripPrefix(architecture, "sm_"), &number) &&
                      number > 0 && number < 1000)
    Access::state(device)->traits.architecture = number;
}

std::string emit(const Module& module, const std::vector<std::string>& names,
                 const EmitOptions& options) {
  std::vector<const ir::Kernel*> kernels;
  kernels.reserve(names.size());
  for (const std::string& name : names) {
    const detail::ModuleState::KernelRecord& entry = Access::state(module)->find(name);
    detail::check(entry.status);
    kernels.push_back(&entry.kernel->kernel->ir);
  }
  backends::ParameterSet apart = backends::ParameterSet::all();
  for (const ir::Kernel* kernel : kernels) {
    for (ir::VarId id = 0; options.is_fused && id < kernel->parameters.size(); ++id) {
      if (kernel->variables[id].type.is_pointer() && !kernel->parameters[id].is_restrict)
        apart.erase(id);
    }
  }
  return detail::value_or_throw(
      backends::show(kernels, options.format, options.architecture, options.may_contract, apart));
}

std::vector<Buffer<std::byte>> used_variables(const Module& module) {
  detail::ModuleState& state = *Access::state(module);
  std::map<std::string, Buffer<std::byte>> by_name;
  for (const auto* entry : state.entries()) {
    const jit::Kernel* kernel = entry->kernel ? entry->kernel->kernel.get() : nullptr;
    for (size_t id = 0; kernel != nullptr && id < kernel->uses.size(); ++id) {
      const auto* variable = kernel->ir.parameters[id].as<ir::ModuleVariable>();
      if (variable != nullptr) by_name.emplace(variable->name, state.variable(variable->name));
    }
  }
  const auto buffers = std::views::values(by_name);
  return {buffers.begin(), buffers.end()};
}

std::vector<KernelReport> report(const Module& module, const std::vector<std::string>& names) {
  detail::ModuleState& state = *Access::state(module);
  std::vector<const detail::ModuleState::KernelRecord*> entries;
  entries.reserve(names.size());
  for (const std::string& name : names) entries.push_back(&state.find(name));
  if (names.empty()) entries = state.entries();
  std::vector<KernelReport> reports;
  for (const auto* entry : entries) {
    const auto is_its_instance = [&](const auto* other) {
      return other->name.starts_with(entry->name + "<");
    };
    if (entry->is_template && std::ranges::any_of(entries, is_its_instance)) continue;
    const ir::Kernel* kernel = entry->kernel ? &entry->kernel->kernel->ir : nullptr;
    reports.push_back(
        {entry->name,
         entry->is_template && absl::IsUnimplemented(entry->status) ? "not instantiated"
         : kernel == nullptr                                        ? "error"
         : kernel->native                                           ? "opaque"
                                                                    : "ok",
         kernel == nullptr ? std::string(entry->status.message()) : kernel->why_native});
  }
  return reports;
}

void on_fused_kernel(const Device& device, std::function<void(std::string)> callback) {
  jit::Fuser& fuser = Access::state(device)->fuser;
  if (!callback) return fuser.observe(nullptr);
  struct Seen {
    Mutex mutex;
    std::set<uint64_t> ids ABSL_GUARDED_BY(mutex);
  };
  fuser.observe(
      [to = std::move(callback), seen = std::make_shared<Seen>()](const jit::Launch& launch) {
        ir::Kernel shown = launch.kernel->ir;
        const backends::ParameterSet apart = jit::find_apart_views(launch);
        for (ir::VarId id = 0; id < shown.parameters.size(); ++id)
          shown.parameters[id].is_restrict =
              shown.variables[id].type.is_pointer() && apart.contains(id);
        const MutexLock lock(seen->mutex);
        if (seen->ids.insert(launch.kernel->id).second) to(ir::print(shown));
      });
}

void on_group(const Device& device, std::function<void(IssuedGroup)> callback) {
  Access::state(device)->on_group = nullptr;
  if (!callback) return;
  Access::state(device)->on_group = [to = std::move(callback)](const jit::FusionGroup& group,
                                                               bool is_fused) {
    IssuedGroup issued;
    for (const jit::Launch* member : group.members) {
      const jit::Kernel& kernel = *member->kernel;
      issued.launches.push_back({kernel.ir.name, {}});
      for (size_t id = 0; id < member->views.size(); ++id) {
        const auto& [storage, bytes] = member->views[id];
        const jit::Kernel::ParameterUse use = kernel.uses[id];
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
