#include "sarek/module.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "backends/host/host_device.h"
#include "ir/frontend/frontend.h"
#include "ir/passes/passes.h"
#include "ir/text/text.h"
#include "runtime/state.h"

namespace sarek {
namespace {

using detail::Access;
using detail::fail;

absl::StatusOr<std::vector<ir::TranslatedKernel>> read_ir(const std::string& text,
                                                          const std::string& origin) {
  absl::StatusOr<std::vector<ir::Kernel>> parsed = ir::parse(text, origin);
  if (!parsed.ok()) return parsed.status();
  std::vector<ir::TranslatedKernel> kernels;
  for (ir::Kernel& kernel : *parsed) {
    if (std::ranges::find(kernels, kernel.name, &ir::TranslatedKernel::name) != kernels.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat(origin, ": two kernels are named '", kernel.name, "'"));
    }
    kernels.push_back({kernel.name, ir::clean_up(std::move(kernel))});
  }
  return kernels;
}

Module make_module(const detail::DeviceState& device, std::string text, const std::string& origin,
                   Language language, const ModuleOptions& options) {
  if (language == Language::kIr && !options.pass_through.empty())
    fail(ErrorCode::kInvalidArgument, origin, ": IR text cannot be passed through");
  const backends::DefaultFloatMode mode;  // For folding constants.
  absl::StatusOr<std::vector<ir::TranslatedKernel>> kernels =
      language == Language::kIr
          ? read_ir(text, origin)
          : ir::translate({std::move(text),
                           origin,
                           language == Language::kCuda ? ir::Dialect::kCuda : ir::Dialect::kOpenCl,
                           options.defines,
                           {options.include_directories.begin(), options.include_directories.end()},
                           device.options.contraction == Contraction::kSource,
                           options.pass_through});
  if (absl::IsInvalidArgument(kernels.status()))
    fail(ErrorCode::kCompile, kernels.status().message());

  auto module = std::make_shared<detail::ModuleState>();
  module->origin = origin;
  std::shared_ptr<const jit::Kernel> first_native;
  for (ir::TranslatedKernel& translated : detail::value_or_throw(std::move(kernels))) {
    if (translated.kernel.ok()) {
      const bool is_native = translated.kernel->native != nullptr;
      const auto kernel = std::make_shared<jit::Kernel>(
          device.engine, *std::move(translated.kernel), is_native ? first_native : nullptr);
      if (is_native && !first_native && kernel->admission.ok()) first_native = kernel;
      module->entries.push_back({translated.name, detail::KernelState{kernel, &device.policy}});
    } else {
      module->entries.push_back({translated.name, translated.kernel.status()});
    }
  }
  Module result = Access::make<Module>(std::move(module));
  const std::vector<std::string> names = result.kernel_names();
  for (const std::string& name : options.pass_through) {
    if (name != "*" && std::ranges::count(names, name) == 0) result[name];  // Throws.
  }
  return result;
}

Language language_of(const std::filesystem::path& file) {
  const std::string extension = absl::AsciiStrToLower(file.extension().string());
  if (extension == ".cu" || extension == ".cuh") return Language::kCuda;
  if (extension == ".cl") return Language::kOpenCl;
  if (extension == ".sir") return Language::kIr;
  fail(ErrorCode::kInvalidArgument, file.string(),
       ": the extension must be .cu (CUDA C++), .cl (OpenCL C) or .sir (IR text)");
}

}  // namespace

Module Device::load(const std::filesystem::path& file, const ModuleOptions& options) const {
  const Language language = language_of(file);
  std::ifstream stream(file, std::ios::binary);
  stream.peek();  // A directory opens, but cannot be read.
  if (stream.fail()) {
    fail(ErrorCode::kNotFound, "cannot read ", file.string(), ": ",
         std::generic_category().message(errno));
  }
  std::ostringstream text;
  text << stream.rdbuf();
  return make_module(*Access::state(*this), std::move(text).str(), file.string(), language,
                     options);
}

Module Device::load_source(std::string_view text, Language language,
                           const ModuleOptions& options) const {
  return make_module(*Access::state(*this), std::string(text), "<source>", language, options);
}

Kernel Module::operator[](std::string_view name) const {
  const auto& module = Access::state(*this);
  const auto entry = std::ranges::find(module->entries, name, &detail::ModuleState::Entry::name);
  if (entry == module->entries.end()) {
    fail(ErrorCode::kNotFound, module->origin, " has no kernel '", detail::as_absl(name),
         "'; it has ", module->entries.empty() ? "none" : absl::StrJoin(kernel_names(), ", "));
  }
  detail::check(entry->kernel.status());
  detail::check(entry->kernel->kernel->admission);
  return Access::make<Kernel>(std::shared_ptr<const detail::KernelState>(module, &*entry->kernel));
}

std::vector<std::string> Module::kernel_names() const {
  std::vector<std::string> names;
  for (const auto& entry : Access::state(*this)->entries) names.push_back(entry.name);
  return names;
}

std::string Module::ir_text() const {
  std::vector<const ir::Kernel*> kernels;
  for (const auto& entry : Access::state(*this)->entries) {
    if (entry.kernel.ok() && !entry.kernel->kernel->ir.native)
      kernels.push_back(&entry.kernel->kernel->ir);
  }
  return ir::print(kernels);
}

const std::string& Kernel::name() const { return Access::state(*this)->kernel->ir.name; }

std::uint64_t Kernel::entry_value() const {
  return detail::value_or_throw(Access::state(*this)->kernel->entry_value());
}

}  // namespace sarek
