#include "runtime/api/module_state.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "backends/host/host_device.h"
#include "ir/analysis/provenance.h"
#include "ir/fold.h"
#include "ir/text/text.h"

namespace sarek::detail {
namespace {

std::string without_spaces(std::string_view name) {
  return absl::StrReplaceAll(as_absl(name), {{" ", ""}});
}

bool names_instance(std::string_view name) { return name.find_first_of("<(") != std::string::npos; }

// Those whose addresses the kernel turns into numbers, or finds in memory.
std::set<std::string> variables_with_shown_addresses(const ir::Kernel& kernel) {
  std::set<std::string> names;
  bool has_variables = false;
  for (const ir::Parameter& parameter : kernel.parameters) {
    const auto* variable = parameter.as<ir::ModuleVariable>();
    if (variable == nullptr) continue;
    has_variables = true;
    for (const ir::Relocation& relocation : variable->relocations) names.insert(relocation.target);
  }
  if (!has_variables) return names;
  const ir::ProvenanceAnalysis provenance(kernel);
  ir::for_each<ir::ExprNode>(kernel.body, [&](const ir::ExprNode& node) {
    if (node.kind != ir::ExprKind::kBitcast || node.type != ir::kU64 ||
        !node.operands[0]->type.is_pointer())
      return;
    for (const ir::Base base : provenance.of(node.operands[0]).bases) {
      const auto* variable =
          base.is_array ? nullptr : kernel.parameters[base.id].as<ir::ModuleVariable>();
      if (variable != nullptr) names.insert(variable->name);
    }
  });
  return names;
}

// Each group stores one address. $0 is the alignment, which a packed struct may lack.
constexpr const char* kRelocator = R"(sarek_ir 1
kernel "relocate" {
  param %0 "owner" global_ptr
  param %1 "target" global_ptr
  param %2 "table" global_ptr to i64
  var %3 "offset" i64
  var %4 "addend" i64
  %3 = load.i64(offset(%2, group_id.x, 16))
  %4 = load.i64(offset(offset(%2, group_id.x, 16), i32(1), 8))
  store(offset(%0, %3, 1), bitcast.u64(offset(%1, %4, 1))) align $0
})";

}  // namespace

ModuleState::ModuleState(std::shared_ptr<DeviceState> device, std::string source_name,
                         ir::Translation translation, bool can_instantiate,
                         std::shared_ptr<const SourceLines::Files> quotable)
    : origin(std::move(source_name)),
      problems{std::move(translation.errors), std::move(translation.missing_definitions)},
      headers(translation.snapshot.headers),
      device_(std::move(device)),
      source_(can_instantiate ? std::optional(std::move(translation.snapshot)) : std::nullopt),
      native_variables_(std::move(translation.native_variables)),
      quotable_(std::move(quotable)) {
  for (const ir::ModuleVariable& variable : translation.variables)
    variables_.try_emplace(variable.name, Variable{variable});
  std::shared_ptr<const jit::Kernel> first_native;
  for (ir::TranslatedKernel& translated : translation.kernels)
    add(std::move(translated), first_native);
}

ModuleState::KernelRecord& ModuleState::add(ir::TranslatedKernel translated,
                                            std::shared_ptr<const jit::Kernel>& first_native) {
  KernelRecord entry{translated.name, translated.kernel.status(), nullptr, translated.is_template,
                     std::move(translated.declaration)};
  for (size_t id = 0; entry.status.ok() && id < translated.kernel->parameters.size(); ++id) {
    if (const auto* texture = translated.kernel->parameters[id].as<ir::TextureReference>())
      textures_.try_emplace(texture->name, std::make_shared<TextureSlot>());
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
    for (const std::string& name : variables_with_shown_addresses(*translated.kernel))
      variables_.at(name).shows_address = true;
    const bool is_native = translated.kernel->native != nullptr;
    const auto loaded = std::make_shared<jit::Kernel>(
        device_->engine, *std::move(translated.kernel), is_native ? first_native : nullptr);
    if (is_native && !first_native && loaded->admission.ok()) first_native = loaded;
    if (quotable_) device_->sources.add(*loaded, quotable_);
    entry.kernel = std::make_unique<KernelState>(loaded, device_->policy);
  }
  return entries_.emplace_back(std::move(entry));
}

ModuleState::KernelRecord* ModuleState::find_known(std::string_view name) {
  auto entry = std::ranges::find(entries_, name, &KernelRecord::name);
  if (entry == entries_.end() && names_instance(name)) {
    entry =
        std::ranges::find_if(entries_, [spelling = without_spaces(name)](const KernelRecord& one) {
          return without_spaces(one.name) == spelling ||
                 std::ranges::count(one.aliases, spelling) != 0;
        });
  }
  return entry != entries_.end() ? &*entry : nullptr;
}

ModuleState::KernelRecord& ModuleState::find_or_instantiate(std::string_view name) {
  MutexLock lock(mutex_);
  if (KernelRecord* entry = find_known(name)) return *entry;
  const auto add_name = [](std::string* out, const KernelRecord& one) { *out += one.name; };
  const std::string absence =
      absl::StrCat(origin, " has no kernel '", as_absl(name), "'; it has ",
                   entries_.empty() ? "none" : absl::StrJoin(entries_, ", ", add_name));
  lock.unlock();
  if (!names_instance(name) || !source_) fail(ErrorCode::kNotFound, absence);
  const backends::DefaultFloatMode mode;  // For folding constants.
  absl::StatusOr<ir::Translation> translation =
      device_->engine->translate(*source_, std::string(name));
  if (!translation.ok()) fail(ErrorCode::kNotFound, absence, "\n", translation.status().message());
  ir::TranslatedKernel& instance = translation->kernels.front();
  lock.lock();
  const auto known = std::ranges::find(entries_, instance.name, &KernelRecord::name);
  std::shared_ptr<const jit::Kernel> first_native;
  KernelRecord& entry = known != entries_.end() ? *known : add(std::move(instance), first_native);
  entry.aliases.push_back(without_spaces(name));
  return entry;
}

// The IR does not say what alignment a variable has, so it gets the greatest where that can matter.
Buffer<std::byte> ModuleState::allocate(const Variable& variable) {
  const uint64_t bytes = checked_bytes({}, variable.declared.bytes);
  std::string contents = variable.declared.contents;
  if (!variable.shows_address) {
    if (!contents.empty()) contents.resize(bytes);
    return Access::allocate(device_, bytes, contents.empty() ? nullptr : contents.data());
  }
  constexpr uint64_t kAlignment = ir::Array::kMaxAlignment;
  const Buffer<std::byte> room = Access::allocate(device_, bytes + kAlignment, nullptr);
  const Buffer<std::byte> address = Access::allocate(device_, sizeof(uint64_t), nullptr);
  relocate(address, room, {{0, variable.declared.name, 0}});
  Queue queue(Access::make<Device>(device_));
  Buffer<std::byte> memory = room.view(-queue.read(address.as<uint64_t>())[0] % kAlignment, bytes);
  queue.upload(memory.view(0, contents.size()), std::as_bytes(std::span(contents)));
  queue.finish();
  return memory;
}

// It comes with all that it starts out pointing to, or else nothing changes.
Buffer<std::byte> ModuleState::memory_of(Variable& variable) {
  std::map<Variable*, Buffer<std::byte>> made;
  std::vector<std::tuple<Variable*, Variable*, std::vector<ir::Relocation>>> links;
  for (std::vector<Variable*> needed = {&variable}; !needed.empty();) {
    Variable* const next = needed.back();
    needed.pop_back();
    if (next->memory || made.contains(next)) continue;
    const ir::ModuleVariable& declared = next->declared;
    made.emplace(next, allocate(*next));
    std::map<std::string, std::vector<ir::Relocation>> by_target;
    for (const ir::Relocation& relocation : declared.relocations)
      by_target[relocation.target].push_back(relocation);
    for (auto& [name, relocations] : by_target) {
      const auto target = variables_.find(name);
      if (target == variables_.end())
        fail(ErrorCode::kUnsupported, origin, ": the variable '", declared.name,
             "' starts as the address of '", name, "', which no kernel uses");
      needed.push_back(&target->second);
      links.emplace_back(next, &target->second, std::move(relocations));
    }
  }
  for (const auto& [owner, target, relocations] : links)
    relocate(made.at(owner), target->memory ? *target->memory : made.at(target), relocations);
  for (auto& [owner, memory] : made) owner->memory = std::move(memory);
  return *variable.memory;
}

// Some drivers tell addresses only to kernels. A launch also notes that the target has escaped.
void ModuleState::relocate(const Buffer<std::byte>& owner, const Buffer<std::byte>& target,
                           const std::vector<ir::Relocation>& relocations) {
  std::vector<int64_t> table;
  for (const ir::Relocation& relocation : relocations)
    table.insert(table.end(), {static_cast<int64_t>(relocation.offset), relocation.addend});
  const bool is_packed = std::ranges::any_of(
      relocations, [](const ir::Relocation& one) { return one.offset % 8 != 0; });
  std::optional<Kernel>& relocator = relocators_[is_packed ? 1 : 0];
  if (!relocator) {
    std::vector<ir::Kernel> parsed =
        value_or_throw(ir::parse(absl::Substitute(kRelocator, is_packed ? 1 : 8), origin));
    relocator = Access::make<Kernel>(std::make_shared<KernelState>(
        std::make_shared<jit::Kernel>(device_->engine, std::move(parsed.front())),
        device_->policy));
  }
  const Device device = Access::make<Device>(device_);
  Queue queue(device);
  queue.launch(*relocator, {relocations.size(), 1}, owner, target, device.upload(table));
  queue.finish();
}

uint64_t ModuleState::variables_bytes() {
  const MutexLock lock(mutex_);
  uint64_t bytes = 0;
  for (const auto& [name, variable] : variables_) bytes += variable.declared.bytes;
  return bytes;
}

const ModuleState::KernelRecord& ModuleState::find(std::string_view name) {
  return find_or_instantiate(name);
}

const KernelState& ModuleState::kernel(std::string_view name) {
  KernelRecord& entry = find_or_instantiate(name);
  const MutexLock lock(mutex_);
  check(entry.status);
  KernelState& state = *entry.kernel;
  check(state.kernel->admission);
  if (entry.is_supplied) return state;
  state.variables.clear();
  state.logs.clear();
  state.textures.clear();
  for (ir::VarId id = 0; id < state.kernel->ir.parameters.size(); ++id) {
    const ir::Parameter& parameter = state.kernel->ir.parameters[id];
    if (const auto* declared = parameter.as<ir::ModuleVariable>())
      state.variables.push_back(memory_of(variables_.at(declared->name)));
    if (const auto* texture = parameter.as<ir::TextureReference>())
      state.textures.push_back(textures_.at(texture->name));
    // As in the text of a fused kernel, which is for reading. Its code could serve only one buffer.
    if (parameter.constant_bytes != 0 && parameter.as<ir::ModuleVariable>() == nullptr)
      fail(ErrorCode::kUnsupported, origin, ": kernel '", entry.name,
           "' has a parameter in constant memory that is no variable of its module");
    if (const auto* messages = parameter.as<ir::Messages>()) {
      state.logs.push_back(
          {id, messages->are_failures ? std::make_shared<MessageChannel>(true) : device_->output});
      state.logs.back().channel->add_texts(messages->texts);
    }
  }
  // It would have variables of its own.
  if (state.has_images && source_ && state.variables.empty() && state.textures.empty() &&
      device_->engine->info().native_dialect == ir::Dialect::kCuda)
    state.find_native_form = [this, &entry] { return native_form_of(entry.name); };
  entry.is_supplied = true;
  return state;
}

const KernelState* ModuleState::native_form_of(const std::string& name) {
  if (const MutexLock lock(mutex_); native_forms_.contains(name))
    return native_forms_.at(name).get();
  ir::Source source = source_.value();
  source.pass_through = {name};
  absl::StatusOr<ir::Translation> translation = device_->engine->translate(source, name);
  std::unique_ptr<KernelState> native;
  if (translation.ok() && translation->kernels.front().kernel.ok())
    native = std::make_unique<KernelState>(
        std::make_shared<jit::Kernel>(device_->engine,
                                      *std::move(translation->kernels.front().kernel)),
        device_->policy);
  const MutexLock lock(mutex_);
  return native_forms_.try_emplace(name, std::move(native)).first->second.get();
}

// A template's instance may yet come to use it.
void ModuleState::bind_texture(std::string_view name, const std::optional<Image>& image) {
  if (image) view_for("bind", image->texels(), *device_);
  const MutexLock lock(mutex_);
  if (!textures_.contains(name) && std::ranges::none_of(entries_, &KernelRecord::is_template))
    fail(ErrorCode::kNotFound, "no kernel of ", origin, " uses a texture reference '",
         as_absl(name), "'");
  textures_.try_emplace(std::string(name), std::make_shared<TextureSlot>())
      .first->second->set(image ? Access::state(*image) : nullptr);
}

Buffer<std::byte> ModuleState::variable(std::string_view name) {
  const MutexLock lock(mutex_);
  return memory_of(find_variable(name));
}

void ModuleState::bind_variable(std::string_view name, const Buffer<std::byte>& memory) {
  view_for("bind", memory, *device_);
  const MutexLock lock(mutex_);
  Variable& variable = find_variable(name);
  if (variable.memory)
    fail(ErrorCode::kInvalidArgument, origin, ": the variable '", as_absl(name),
         "' has its memory already");
  if (memory.size() != variable.declared.bytes)
    fail(ErrorCode::kInvalidArgument, origin, ": the variable '", as_absl(name), "' has ",
         variable.declared.bytes, " bytes, and not ", memory.size());
  variable.memory = memory;
}

ModuleState::Variable& ModuleState::find_variable(std::string_view name) {
  if (const auto found = variables_.find(name); found != variables_.end()) return found->second;
  if (std::ranges::count(native_variables_, name) != 0)
    fail(ErrorCode::kUnsupported, origin, ": the variable '", as_absl(name),
         "' belongs to native code, where Sarek cannot reach it");
  fail(ErrorCode::kNotFound, origin, " has no variable '", as_absl(name), "'");
}

std::vector<const ModuleState::KernelRecord*> ModuleState::entries() {
  const MutexLock lock(mutex_);
  std::vector<const KernelRecord*> all(entries_.size());
  std::ranges::transform(entries_, all.begin(), [](const KernelRecord& entry) { return &entry; });
  return all;
}

}  // namespace sarek::detail
