#include "ir/frontend/device_pass.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clang/AST/Attr.h"
#include "ir/frontend/budget.h"
#include "ir/frontend/host_view.h"
#include "ir/frontend/lower_kernel.h"
#include "ir/frontend/parsed_unit.h"
#include "ir/frontend/unit_linker.h"

namespace sarek::ir {
namespace {

using frontend::ParsedUnit;
using ParsedUnits = std::vector<std::unique_ptr<ParsedUnit>>;

bool is_managed(const clang::VarDecl& variable) {
  return llvm::any_of(
      variable.specific_attrs<clang::AnnotateAttr>(),
      [](const clang::AnnotateAttr* note) { return note->getAnnotation() == "sarek managed"; });
}

class DevicePass {
 public:
  explicit DevicePass(std::span<const UnitSource> sources) : sources_(sources) {}

  absl::StatusOr<std::vector<UnitCode>> run() {
    for (const UnitSource& source : sources_) {
      absl::StatusOr<std::unique_ptr<ParsedUnit>> unit =
          ParsedUnit::parse(source, source.options.architecture);
      if (!unit.ok()) return unit.status();
      for (const clang::NamedDecl* definition : (*unit)->exports) {
        const std::string symbol = (*unit)->symbol_of(*definition);
        exports_.try_emplace(symbol, static_cast<int>(units_.size()), definition);
        (llvm::isa<clang::VarDecl>(definition) ? (*unit)->code.exported_variables
                                               : (*unit)->code.exported_functions)
            .push_back(symbol);
      }
      units_.push_back(*std::move(unit));
    }
    std::vector<UnitCode> all(units_.size());
    for (size_t index = 0; index < units_.size(); ++index) all[index] = lower(index);
    return all;
  }

 private:
  UnitCode lower(size_t index) {
    ParsedUnit& unit = *units_[index];
    const UnitSource& source = sources_[index];
    frontend::UnitLinker linker(exports_, unit.context(), static_cast<int>(index));
    frontend::LoweringOptions options{true, frontend::FastMath::of(source.options)};
    if (units_.size() > 1) {
      options.fetch_definition = [&](const clang::NamedDecl& declaration) {
        linker.fetch(unit.symbol_of(declaration));
      };
      options.unit_of = [&](const clang::VarDecl& variable) { return linker.unit_of(variable); };
    }
    std::optional<absl::StatusOr<std::unique_ptr<ParsedUnit>>> older;
    for (const clang::FunctionDecl* function : unit.kernels) {
      std::string name = frontend::Lowering::name_of(*function);
      if (const int count = ++namesakes_[name]; count > 1) absl::StrAppend(&name, " #", count);
      const std::string symbol = unit.symbol_of(*function);
      unit.code.kernel_names[symbol] = name;
      const frontend::CallTree calls(*function, false);
      absl::StatusOr<Kernel>& kernel = unit.code.kernels[symbol];
      kernel = frontend::lower_kernel(*function, name, calls, options, source.options);
      // Code for new GPUs often has PTX that cannot be lowered, and a portable version beside it.
      if (kernel.ok() || source.options.architecture <= kPortableArchitecture) continue;
      if (!older) older = ParsedUnit::parse(source, kPortableArchitecture);
      if (!older->ok()) continue;
      for (const clang::FunctionDecl* twin : (**older)->kernels) {
        if ((**older)->symbol_of(*twin) != symbol) continue;
        const frontend::CallTree its_calls(*twin, false);
        frontend::LoweringOptions alone = options;
        alone.fetch_definition = nullptr;
        alone.pointer_targets = std::make_shared<frontend::LoweringOptions::Targets>();
        absl::StatusOr<Kernel> portable =
            frontend::lower_kernel(*twin, name, its_calls, alone, source.options);
        if (portable.ok() && !its_calls.may_differ_from(calls)) kernel = std::move(portable);
      }
    }
    for (const clang::VarDecl* variable : unit.variables) {
      try {
        const ModuleVariable lowered = frontend::Lowering::module_variable(*variable, options);
        unit.code.variables[unit.symbol_of(*variable)] = lowered;
        if (is_managed(*variable)) unit.code.managed_variables.push_back(unit.symbol_of(*variable));
      } catch (const frontend::Unsupported&) {
        continue;  // Each kernel that uses it says why.
      }
    }
    for (const clang::VarDecl* texture : unit.textures)
      unit.code.textures[unit.symbol_of(*texture)] =
          frontend::Lowering::name_of_variable(*texture, options);
    frontend::agree_with_host(unit, source);
    return std::move(unit.code);
  }

  const std::span<const UnitSource> sources_;
  ParsedUnits units_;
  frontend::Exports exports_;
  std::map<std::string, int> namesakes_;
};

}  // namespace

absl::StatusOr<std::vector<UnitCode>> run_device_pass(std::span<const UnitSource> units) {
  absl::StatusOr<std::vector<UnitCode>> result;
  const absl::Status started = frontend::with_deep_stack([&] { result = DevicePass(units).run(); });
  return started.ok() ? std::move(result) : started;
}

}  // namespace sarek::ir
