#include "sarek/module.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "backends/host/host_device.h"
#include "ir/frontend/build_options.h"
#include "ir/passes/passes.h"
#include "ir/text/text.h"
#include "runtime/api/module_state.h"

namespace sarek {
namespace {

using detail::Access;
using detail::fail;

absl::StatusOr<ir::Translation> read_ir(const std::string& text, const std::string& origin) {
  absl::StatusOr<std::vector<ir::Kernel>> parsed = ir::parse(text, origin);
  if (!parsed.ok()) return parsed.status();
  std::vector<ir::TranslatedKernel> kernels;
  std::set<std::string> names;
  for (ir::Kernel& kernel : *parsed) {
    if (!names.insert(kernel.name).second) {
      return absl::InvalidArgumentError(
          absl::StrCat(origin, ": two kernels are named '", kernel.name, "'"));
    }
    kernels.push_back({kernel.name, ir::clean_up(std::move(kernel))});
  }
  return ir::Translation{std::move(kernels)};
}

ir::Source describe_source(std::string text, const std::string& origin, Language language,
                           const ModuleOptions& options, const detail::DeviceState& device) {
  ir::Source source{
      .text = std::move(text),
      .path = origin,
      .dialect = language == Language::kCuda ? ir::Dialect::kCuda : ir::Dialect::kOpenCl,
      .defines = options.defines,
      .include_directories = {options.include_directories.begin(),
                              options.include_directories.end()},
      .contract = device.options.contraction == Contraction::kSource,
      .pass_through = options.pass_through,
      .headers = options.headers,
      .working_directory = options.working_directory,
      .device = device.traits};
  detail::check(ir::add_build_options(options.build_options, source));
  for (const auto& [its_text, its_options] : options.linked) {
    if (language != Language::kOpenCl || !its_options.linked.empty() ||
        !options.pass_through.empty())
      fail(ErrorCode::kInvalidArgument, origin,
           ": only OpenCL C is linked, in one list, and it cannot be passed through");
    source.linked.push_back(
        describe_source(its_text, absl::StrCat("<linked source ", source.linked.size() + 1, ">"),
                        language, its_options, device));
  }
  return source;
}

Module make_module(const std::shared_ptr<detail::DeviceState>& device, std::string text,
                   const std::string& origin, Language language, const ModuleOptions& options) {
  if (language == Language::kIr && !options.pass_through.empty())
    fail(ErrorCode::kInvalidArgument, origin, ": IR text cannot be passed through");
  const auto is_too_long = [](const std::string& one) { return one.size() > ir::kMaxSourceBytes; };
  if (is_too_long(text) || std::ranges::any_of(options.linked, is_too_long, &LinkedSource::text))
    fail(ErrorCode::kUnsupported, origin, ": a source may have at most 64 MiB");
  const backends::DefaultFloatMode mode;  // For folding constants.
  std::shared_ptr<detail::SourceLines::Files> quotable;
  if (!policy::profile_file().empty()) {
    quotable = std::make_shared<detail::SourceLines::Files>(options.headers);
    if (language != Language::kIr) quotable->emplace(origin, text);
  }
  absl::StatusOr<ir::Translation> translation;
  if (language == Language::kIr) {
    translation = read_ir(text, origin);
  } else {
    translation = device->engine->translate(
        describe_source(std::move(text), origin, language, options, *device));
  }
  if (absl::IsInvalidArgument(translation.status()))
    fail(ErrorCode::kCompile, translation.status().message());
  if (quotable && translation.ok())
    quotable->insert(translation->snapshot.headers.begin(), translation->snapshot.headers.end());
  Module result = Access::make<Module>(std::make_shared<detail::ModuleState>(
      device, origin, detail::value_or_throw(std::move(translation)), language == Language::kCuda,
      std::move(quotable)));
  const std::vector<std::string> names = result.kernel_names();
  for (const std::string& name : options.pass_through) {
    if (name != "*" && std::ranges::count(names, name) == 0) result[name];  // Throws.
  }
  return result;
}

Language language_of(const std::filesystem::path& file, const ModuleOptions& options) {
  if (options.language) return *options.language;
  if (ir::Source trial; ir::add_build_options(options.build_options, trial).ok() &&
                        std::ranges::count(trial.flags, "-x=cu") != 0)
    return Language::kCuda;
  const std::string extension = absl::AsciiStrToLower(file.extension().string());
  if (extension == ".cu" || extension == ".cuh") return Language::kCuda;
  if (extension == ".cl") return Language::kOpenCl;
  if (extension == ".sir") return Language::kIr;
  fail(ErrorCode::kInvalidArgument, file.string(),
       ": the extension must be .cu (CUDA C++), .cl (OpenCL C) or .sir (IR text), "
       "unless an option gives the language");
}

}  // namespace

Module Device::load(const std::filesystem::path& file, const ModuleOptions& options) const {
  const Language language = language_of(file, options);
  std::ifstream stream(file, std::ios::binary);
  stream.peek();  // A directory opens, but cannot be read.
  if (stream.fail()) {
    fail(ErrorCode::kNotFound, "cannot read ", file.string(), ": ",
         std::generic_category().message(errno));
  }
  std::string text;
  for (std::array<char, 1 << 14> piece; stream && text.size() <= ir::kMaxSourceBytes;)
    text.append(piece.data(), stream.read(piece.data(), piece.size()).gcount());
  if (stream.bad()) fail(ErrorCode::kNotFound, "cannot read all of ", file.string());
  return make_module(Access::state(*this), std::move(text), file.string(), language, options);
}

Module Device::load_source(std::string_view text, Language language,
                           const ModuleOptions& options) const {
  return make_module(Access::state(*this), std::string(text), "<source>", language, options);
}

KernelDeclaration Module::declaration(std::string_view name) const {
  const ir::Declaration& own = Access::state(*this)->find(name).declaration;
  KernelDeclaration declaration{{}, own.attributes};
  for (const auto& [its_name, type, qualifiers] : own.parameters)
    declaration.parameters.push_back({its_name, type, qualifiers});
  return declaration;
}

std::uint64_t Module::variables_bytes() const { return Access::state(*this)->variables_bytes(); }

const ModuleProblems& Module::problems() const { return Access::state(*this)->problems; }

std::map<std::string, std::string> Module::headers() const { return Access::state(*this)->headers; }

std::uint64_t Kernel::shared_bytes() const {
  return Access::state(*this)->kernel->static_shared_bytes;
}

std::uint64_t Kernel::private_bytes() const {
  return Access::state(*this)->kernel->ir.static_bytes(ir::AddressSpace::kPrivate);
}

std::optional<std::array<std::uint32_t, 3>> Kernel::required_threads() const {
  return Access::state(*this)->kernel->ir.required_threads;
}

Kernel Module::operator[](std::string_view name) const {
  const auto& module = Access::state(*this);
  return Access::make<Kernel>(
      std::shared_ptr<const detail::KernelState>(module, &module->kernel(name)));
}

Buffer<std::byte> Module::variable_bytes(std::string_view name) const {
  return Access::state(*this)->variable(name);
}

void Module::bind_variable(std::string_view name, const Buffer<std::byte>& memory) const {
  Access::state(*this)->bind_variable(name, memory);
}

void Module::bind_texture(std::string_view name, const std::optional<Image>& image) const {
  Access::state(*this)->bind_texture(name, image);
}

std::vector<std::string> Module::kernel_names() const {
  std::vector<std::string> names;
  for (const auto* entry : Access::state(*this)->entries()) names.push_back(entry->name);
  return names;
}

std::string Module::ir_text() const {
  std::vector<const ir::Kernel*> kernels;
  for (const auto* entry : Access::state(*this)->entries()) {
    if (entry->kernel && !entry->kernel->kernel->ir.native)
      kernels.push_back(&entry->kernel->kernel->ir);
  }
  return ir::print(kernels);
}

const std::string& Kernel::name() const { return Access::state(*this)->kernel->ir.name; }

const std::vector<KernelParameter>& Kernel::parameters() const {
  return Access::state(*this)->parameters;
}

std::uint64_t Kernel::entry_value() const {
  return detail::value_or_throw(Access::state(*this)->kernel->entry_value());
}

}  // namespace sarek
