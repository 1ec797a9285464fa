#include "jit/kernel/kernel.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "ir/analysis/liveness.h"
#include "ir/analysis/provenance.h"
#include "ir/fold.h"
#include "ir/passes/lockstep.h"
#include "ir/passes/warps.h"
#include "ir/text/text.h"
#include "jit/cache/digest.h"

namespace sarek::jit {
namespace {

// Beyond this, a kernel gets code that suits any launch, so no program compiles without end.
constexpr size_t kMaxSpecialisedVariants = 8;

bool promises_to_be_apart(const ir::Parameter& parameter) {
  return parameter.is_restrict || parameter.constant_bytes != 0;
}

bool is_hinted(const ir::Access& access) {
  const auto* load = access.stmt->as<ir::Load>();
  return load != nullptr && load->attributes.hint == ir::CacheHint::kReadOnly;
}

// Of native code, by its declarations.
bool has_room_for_addresses(const ir::Kernel& kernel) {
  for (ir::VarId id = 0; id < kernel.parameters.size(); ++id) {
    const ir::Type pointee = kernel.parameters[id].pointee.value_or(ir::kU64);
    if (kernel.variables[id].type.is_pointer() && pointee.is_integer() && pointee.size() == 8)
      return true;
  }
  return kernel.native->has_variables;
}

std::vector<Kernel::ParameterUse> find_uses(const ir::Kernel& kernel, const ir::Features& features,
                                            const std::vector<ir::Access>& accesses) {
  // Native code may do anything with its views.
  const bool opaque = kernel.native != nullptr;
  std::vector<Kernel::ParameterUse> uses(kernel.parameters.size(), {opaque, opaque, opaque});
  const std::vector<bool> escapes = ir::find_escaping_parameters(kernel);
  const bool may_keep = opaque && has_room_for_addresses(kernel);
  for (size_t id = 0; id < uses.size(); ++id) {
    uses[id].escapes = may_keep || escapes[id];
    if (escapes[id] && features.unknown_pointer) uses[id].reads = uses[id].writes = true;
  }
  ir::for_each_read(kernel.body, [&](ir::VarId id) {
    if (kernel.is_parameter(id)) uses[id].mentioned = true;
  });
  for (const ir::Access& access : accesses) {
    uses[access.parameter].reads |= access.reads;
    uses[access.parameter].writes |= access.writes;
    uses[access.parameter].alignment =
        std::max<uint32_t>(uses[access.parameter].alignment, ir::wide_alignment(*access.stmt));
  }
  return uses;
}

uint64_t count_parameter_bytes(const Kernel& kernel) {
  uint64_t bytes = kernel.layout.size;
  for (ir::VarId id = 0; id < kernel.ir.parameters.size() && !kernel.ir.native; ++id) {
    if (kernel.ir.variables[id].type.is_pointer())
      bytes += kernel.engine->info().limits.pointer_bytes - 8;
  }
  return bytes;
}

uint64_t count_shared_bytes(const Kernel& kernel) {
  const backends::TargetInfo& target = kernel.engine->info();
  const bool exchanges = kernel.features.warp && target.emulates_warps &&
                         (!target.has_subgroups || ir::contains<ir::MatrixMultiply>(kernel.ir));
  return kernel.ir.static_bytes(ir::AddressSpace::kShared) + (exchanges ? ir::kEmulationBytes : 0);
}

absl::Status admit(const Kernel& analysed) {
  const ir::Kernel& kernel = analysed.ir;
  const backends::Target& target = analysed.engine->device->target();
  const backends::Limits& limits = target.info().limits;
  const auto within = [&](const char* what, uint64_t needed, uint64_t limit) {
    if (needed <= limit) return absl::OkStatus();
    return absl::UnimplementedError(absl::StrCat("kernel '", kernel.name, "' needs ", needed,
                                                 " bytes of ", what, ", and '",
                                                 target.info().backend, "' allows ", limit));
  };
  if (kernel.native && kernel.native->source.dialect != target.info().native_dialect) {
    return absl::UnimplementedError(absl::StrCat(
        kernel.why_native.empty()
            ? absl::StrCat("kernel '", kernel.name, "' is to be passed through, but '")
            : kernel.why_native + ". It could run as native code, but '",
        target.info().backend, "' has no compiler for ",
        kernel.native->source.dialect == ir::Dialect::kCuda ? "CUDA C++" : "OpenCL C"));
  }
  absl::Status status = target.admit(kernel, analysed.features);
  status.Update(within("parameters", analysed.parameter_bytes, limits.parameter_bytes));
  status.Update(
      within("static shared memory", analysed.static_shared_bytes, limits.static_shared_bytes));
  status.Update(within("shared memory", analysed.static_shared_bytes, limits.shared_bytes));
  status.Update(within("private memory", kernel.static_bytes(ir::AddressSpace::kPrivate),
                       limits.private_bytes));
  return status;
}

std::optional<Kernel::GridForm> make_grid_form(const Kernel& kernel) {
  if (!kernel.features.grid_barrier) return std::nullopt;
  ir::GridForm form = ir::without_grid_barriers(kernel.ir, kernel.engine->info().is_nvidia);
  return Kernel::GridForm{std::make_shared<Kernel>(kernel.engine, std::move(form.kernel), nullptr,
                                                   Kernel::Origin::kSource, kernel.policy_id),
                          form.rounds};
}

}  // namespace

uint64_t next_id() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

Kernel::Kernel(std::shared_ptr<Engine> owner, ir::Kernel source,
               std::shared_ptr<const Kernel> leader, Origin origin, uint64_t original)
    : engine(std::move(owner)),
      id(next_id()),
      policy_id(original != 0 ? original : id),
      ir(std::move(source)),
      layout(ir),
      features(ir),
      accesses(ir::accesses_of(ir)),
      uses(find_uses(ir, features, accesses)),
      statement_count(ir::count_statements(ir.body)),
      parameter_bytes(count_parameter_bytes(*this)),
      static_shared_bytes(count_shared_bytes(*this)),
      // With one store and no loop, every load that matters comes before it anyway.
      gains_from_restrict(features.loop ||
                          std::ranges::count_if(accesses, &ir::Access::writes) > 1 ||
                          std::ranges::any_of(ir.parameters, promises_to_be_apart) ||
                          std::ranges::any_of(accesses, is_hinted)),
      lets_addresses_escape(std::ranges::any_of(uses, &ParameterUse::escapes)),
      admission(admit(*this)),
      capabilities(backends::check_capabilities(ir, engine->info())),
      lockstep(ir, origin == Origin::kSource &&
                       (features.shared_memory || features.talk_between_groups) &&
                       engine->info().lacks_lockstep &&
                       // The interpreter has that one, and its threads must take turns.
                       (!features.waiting_loop || engine->info().is_gpu)),
      grid_form(make_grid_form(*this)),
      leader_(std::move(leader)),
      origin_(origin) {}

const std::vector<ir::VarId>& Kernel::steering_parameters() const {
  std::call_once(sliced_, [&] {
    std::vector<const ir::Stmt*> statements;
    statements.reserve(accesses.size());
    for (const ir::Access& access : accesses) statements.push_back(access.stmt);
    const ir::Liveness slice = ir::Liveness::of_accesses(ir.body, statements, true);
    for (ir::VarId parameter = 0; parameter < ir.parameters.size(); ++parameter) {
      // To the provers, a float is data.
      const ir::Type type = ir.variables[parameter].type;
      if (!type.is_pointer() && !type.is_float() && slice.live_into(ir.body).contains(parameter))
        steering_parameters_.push_back(parameter);
    }
  });
  return steering_parameters_;
}

const std::string& Kernel::digest() const {
  std::call_once(digested_, [&] { digest_ = digest_of({ir::print(ir)}); });
  return digest_;
}

Engine::Built Kernel::build(const backends::Variant& variant, bool may_compile) const {
  may_compile &= origin_ == Origin::kSource || !engine->is_frozen();
  if (variant.in_lockstep) return engine->build(ir::run_in_lockstep(ir), variant, may_compile);
  if (!leader_) return engine->build(ir, variant, may_compile);
  const absl::StatusOr<const backends::Code*> shared = leader_->code_of(variant);
  absl::StatusOr<std::unique_ptr<backends::Code>> code =
      shared.ok() ? (*shared)->sibling(ir) : shared.status();
  const bool is_found = code.ok();
  return {std::move(code), is_found};
}

absl::StatusOr<const backends::Code*> Kernel::code_for(const ir::Geometry& geometry,
                                                       const backends::Variant& variant) const {
  if (!admission.ok()) return admission;
  if (!capabilities.ok()) return capabilities;
  if (ir.native) return code_of({});
  absl::StatusOr<const backends::Code*> code = code_of(variant);
  if (!code.ok()) return code;
  if (absl::Status status = (*code)->make_ready(geometry); !status.ok()) return status;
  return code;
}

absl::StatusOr<uint64_t> Kernel::entry_value() const {
  if (!engine->info().native_dialect) return id;
  if (!capabilities.ok()) return capabilities;
  const absl::StatusOr<const backends::Code*> code = code_of({});
  if (!code.ok()) return code.status();
  return (*code)->native_handle();
}

bool Kernel::has_code_for(backends::Variant variant) const {
  const MutexLock lock(mutex_);
  return find(variant) != nullptr;
}

bool Kernel::load_code_for(const backends::Variant& variant) const {
  return admission.ok() && capabilities.ok() && code_of(variant, false).ok();
}

const Kernel::Compiled* Kernel::find(backends::Variant& variant) const {
  auto found = std::ranges::find(compiled_, variant, &Compiled::variant);
  // Patterns of overlap are many, and must leave room for the variants that matter more.
  if (found == compiled_.end() && compiled_.size() >= kMaxSpecialisedVariants / 2) {
    variant.facts.apart_views = variant.facts.apart_views.if_whole();
    found = std::ranges::find(compiled_, variant, &Compiled::variant);
  }
  if (found == compiled_.end() && compiled_.size() >= kMaxSpecialisedVariants) {
    variant = {.in_lockstep = variant.in_lockstep};
    found = std::ranges::find(compiled_, variant, &Compiled::variant);
  }
  return found != compiled_.end() ? &*found : nullptr;
}

absl::StatusOr<const backends::Code*> Kernel::code_of(backends::Variant variant,
                                                      bool may_compile) const {
  MutexLock lock(mutex_);
  const Compiled* found = find(variant);
  for (; found == nullptr && std::ranges::count(being_built_, variant) != 0;
       found = find(variant)) {
    if (!may_compile) return absl::NotFoundError("another thread is building it");
    built_.wait(lock.native());
  }
  if (found == nullptr) {
    being_built_.push_back(variant);
    lock.unlock();
    Engine::Built built;
    {
      const absl::Cleanup ending = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
        lock.native().lock();
        std::erase(being_built_, variant);
        built_.notify_all();
      };
      built = build(variant, may_compile);
    }
    mutex_.assert_held();
    if (!built.is_final) return built.code.status();
    found = &compiled_.emplace_back(Compiled{variant, std::move(built.code)});
  }
  if (!found->code.ok()) return found->code.status();
  return found->code->get();
}

}  // namespace sarek::jit
