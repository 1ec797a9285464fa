#include "runtime/module_state.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "backends/host/host_device.h"

namespace sarek::detail {
namespace {

std::string without_spaces(std::string_view name) {
  return absl::StrReplaceAll(as_absl(name), {{" ", ""}});
}

}  // namespace

ModuleState::ModuleState(std::shared_ptr<DeviceState> device, std::string source_name,
                         ir::Translation translation, bool can_instantiate)
    : origin(std::move(source_name)),
      launched_instances(std::move(translation.launched_instances)),
      device_(std::move(device)),
      source_(can_instantiate ? std::optional(std::move(translation.snapshot)) : std::nullopt),
      native_variables_(std::move(translation.native_variables)) {
  for (const ir::ModuleVariable& variable : translation.variables)
    variables_.try_emplace(variable.name, Variable{variable});
  std::shared_ptr<const jit::Kernel> first_native;
  for (ir::TranslatedKernel& translated : translation.kernels)
    add(std::move(translated), first_native);
}

ModuleState::Entry& ModuleState::add(ir::TranslatedKernel translated,
                                     std::shared_ptr<const jit::Kernel>& first_native) {
  Entry entry{translated.name, translated.kernel.status(), nullptr, translated.example_arguments};
  for (size_t id = 0; entry.status.ok() && id < translated.kernel->parameters.size(); ++id) {
    const auto* variable = translated.kernel->parameters[id].as<ir::ModuleVariable>();
    if (variable == nullptr) continue;
    if (std::ranges::count(native_variables_, variable->name) != 0) {
      entry.status = absl::UnimplementedError(absl::StrCat("kernel '", entry.name,
                                                           "' uses the variable '", variable->name,
                                                           "', which native code has to itself"));
    } else if (variables_.try_emplace(variable->name, Variable{*variable})
                   .first->second.declared.bytes != variable->bytes) {
      entry.status = absl::DataLossError(
          absl::StrCat(origin, ": the variable '", variable->name, "' has two sizes"));
    }
  }
  if (entry.status.ok()) {
    const bool is_native = translated.kernel->native != nullptr;
    const auto loaded = std::make_shared<jit::Kernel>(
        device_->engine, *std::move(translated.kernel), is_native ? first_native : nullptr);
    if (is_native && !first_native && loaded->admission.ok()) first_native = loaded;
    entry.kernel = std::make_unique<KernelState>(loaded, device_->policy);
  }
  return entries_.emplace_back(std::move(entry));
}

ModuleState::Entry& ModuleState::find_or_instantiate(std::string_view name) {
  if (const auto entry = std::ranges::find(entries_, name, &Entry::name); entry != entries_.end())
    return *entry;
  const std::string spelling = without_spaces(name);
  const bool is_instance = spelling.find_first_of("<(") != std::string::npos;
  std::vector<std::string> names;
  for (Entry& entry : entries_) {
    if (is_instance && (without_spaces(entry.name) == spelling ||
                        std::ranges::count(entry.aliases, spelling) != 0))
      return entry;
    names.push_back(entry.name);
  }
  const std::string absence = absl::StrCat(origin, " has no kernel '", as_absl(name), "'; it has ",
                                           names.empty() ? "none" : absl::StrJoin(names, ", "));
  if (!is_instance || !source_) fail(ErrorCode::kNotFound, absence);
  const backends::DefaultFloatMode mode;  // For folding constants.
  absl::StatusOr<ir::Translation> translation =
      device_->engine->translate(*source_, std::string(name));
  if (!translation.ok()) fail(ErrorCode::kNotFound, absence, "\n", translation.status().message());
  ir::TranslatedKernel& instance = translation->kernels.front();
  const auto known = std::ranges::find(entries_, instance.name, &Entry::name);
  std::shared_ptr<const jit::Kernel> first_native;
  Entry& entry = known != entries_.end() ? *known : add(std::move(instance), first_native);
  entry.aliases.push_back(spelling);
  return entry;
}

Buffer<std::byte> ModuleState::memory_of(Variable& variable) {
  if (variable.memory) return *variable.memory;
  std::string contents = variable.declared.contents;
  if (!contents.empty()) contents.resize(checked_bytes({}, variable.declared.bytes));
  return variable.memory.emplace(Access::allocate(device_, variable.declared.bytes,
                                                  contents.empty() ? nullptr : contents.data()));
}

// Output has one log, which keeps it in order. Failures need no order, and so no dependence.
std::shared_ptr<MessageLog> ModuleState::log_for(const ir::Messages& messages) {
  const std::scoped_lock lock(device_->output_mutex);
  std::shared_ptr<MessageLog> log = messages.are_failures ? nullptr : device_->output.lock();
  if (!log)
    log = std::make_shared<MessageLog>(
        messages.are_failures,
        Access::allocate(device_, MessageLog::bytes_for(messages.are_failures), nullptr));
  if (!messages.are_failures) device_->output = log;
  log->add_texts(messages.texts);
  return log;
}

const ModuleState::Entry& ModuleState::find(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  return find_or_instantiate(name);
}

const KernelState& ModuleState::kernel(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = find_or_instantiate(name);
  check(entry.status);
  KernelState& state = *entry.kernel;
  check(state.kernel->admission);
  if (entry.is_supplied) return state;
  state.supplied.clear();
  state.logs.clear();
  for (const ir::Parameter& parameter : state.kernel->ir.parameters) {
    if (const auto* declared = parameter.as<ir::ModuleVariable>())
      state.supplied.push_back(memory_of(variables_.at(declared->name)));
    if (const auto* messages = parameter.as<ir::Messages>())
      state.supplied.push_back(state.logs.emplace_back(log_for(*messages))->buffer);
  }
  entry.is_supplied = true;
  return state;
}

Buffer<std::byte> ModuleState::variable(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = variables_.find(name); found != variables_.end())
    return memory_of(found->second);
  if (std::ranges::count(native_variables_, name) != 0)
    fail(ErrorCode::kUnsupported, origin, ": the variable '", as_absl(name),
         "' belongs to native code, where Sarek cannot reach it");
  fail(ErrorCode::kNotFound, origin, " has no variable '", as_absl(name), "'");
}

std::vector<const ModuleState::Entry*> ModuleState::entries() {
  const std::scoped_lock lock(mutex_);
  std::vector<const Entry*> all(entries_.size());
  std::ranges::transform(entries_, all.begin(), [](const Entry& entry) { return &entry; });
  return all;
}

}  // namespace sarek::detail
