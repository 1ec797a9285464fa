// The compiler driver's way into the front end.
#include <algorithm>
#include <deque>

#include "absl/strings/match.h"
#include "ir/analysis/features.h"
#include "ir/frontend/build_options.h"
#include "ir/frontend/device_pass.h"
#include "ir/text/text.h"
#include "ir/toolkit_folders.h"
#include "runtime/api/errors.h"
#include "runtime/tooling.h"

namespace sarek::tooling {
namespace {

// IR text has variables only as parameters, and the host may name one that no kernel uses.
ir::Kernel holder_of_variables(const ir::UnitCode& code, size_t index) {
  ir::Kernel holder;
  holder.name = absl::StrCat("<variables of unit ", index, ">");
  for (const auto& [symbol, variable] : code.variables) {
    // Its targets would have to come, too. A kernel that uses it has them.
    if (variable.relocations.empty())
      holder.add_parameter("variable", ir::pointer_to(ir::AddressSpace::kGlobal),
                           {.role = variable});
  }
  return holder;
}

UnitCode::Kernel facts_of(const std::string& name, const absl::StatusOr<ir::Kernel>& kernel) {
  if (!kernel.ok())
    return {.name = name,
            .refusal = std::string(kernel.status().message()),
            .lacks_definition = absl::IsNotFound(kernel.status())};
  return {name,
          "",
          kernel->static_bytes(ir::AddressSpace::kShared),
          kernel->static_bytes(ir::AddressSpace::kPrivate),
          kernel->bounds.max_threads,
          std::ranges::any_of(kernel->arrays, &ir::Array::is_dynamic),
          false,
          ir::Features(*kernel).grid_barrier.has_value()};
}

}  // namespace

bool holds_nvidias_headers(const std::filesystem::path& folder) {
  return ir::holds_nvidias_headers(folder);
}

DeviceCode lower_device_code(const std::vector<UnitSource>& units, int capability) {
  std::vector<ir::UnitSource> sources;
  for (const UnitSource& unit : units) {
    ir::Source& options = sources.emplace_back(ir::UnitSource{unit.command, {}}).options;
    options.headers = unit.files;
    options.working_directory = unit.working_directory;
    options.device.architecture = capability;
    detail::check(ir::add_build_options(unit.build_options, options));
    if (options.architecture == 0) options.architecture = ir::kPortableArchitecture;
  }
  std::vector<ir::UnitCode> lowered = detail::value_or_throw(ir::run_device_pass(sources));
  DeviceCode code;
  std::deque<ir::Kernel> holders;
  std::vector<const ir::Kernel*> kernels;
  for (size_t index = 0; index < lowered.size(); ++index) {
    ir::UnitCode& own = lowered[index];
    UnitCode& unit = code.units.emplace_back();
    kernels.push_back(&holders.emplace_back(holder_of_variables(own, index)));
    for (const auto& [symbol, kernel] : own.kernels) {
      unit.kernels[symbol] = facts_of(own.kernel_names.at(symbol), kernel);
      if (kernel.ok()) kernels.push_back(&*kernel);
    }
    for (const auto& [symbol, variable] : own.variables) unit.variables[symbol] = variable.name;
    for (const std::string& symbol : own.managed_variables) {
      const ir::ModuleVariable& variable = own.variables.at(symbol);
      if (!variable.relocations.empty())
        detail::fail(ErrorCode::kUnsupported, "the __managed__ variable '", variable.name,
                     "' cannot start as an address; assign it in main");
      unit.managed_variables[symbol] = {variable.bytes, variable.contents};
    }
    unit.textures = std::move(own.textures);
    unit.architecture = sources[index].options.architecture;
    unit.exports_functions = !own.exported_functions.empty();
    unit.exported_variables = std::move(own.exported_variables);
    unit.source = units[index];
    unit.source.files = std::move(own.files);
    unit.respelt_files = std::move(own.respelt_files);
    unit.delays_templates = own.delays_templates;
  }
  code.ir_text = ir::print(kernels);
  return code;
}

}  // namespace sarek::tooling
