#include "jit/kernel.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/fold.h"

namespace sarek::jit {
namespace {

// Beyond this, a kernel gets code that suits any launch, so no program compiles without end.
constexpr size_t kMaxSpecialisedVariants = 8;

uint64_t next_id() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

std::vector<Kernel::Use> find_uses(const ir::Kernel& kernel,
                                   const std::vector<ir::Access>& accesses) {
  std::vector<Kernel::Use> uses(kernel.parameters.size());
  ir::for_each_read(kernel.body, [&](ir::VarId id) {
    if (kernel.is_parameter(id)) uses[id].mentioned = true;
  });
  for (const ir::Access& access : accesses) {
    uses[access.parameter].reads |= access.reads;
    uses[access.parameter].writes |= access.writes;
  }
  return uses;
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
  absl::Status status = target.admit(kernel, analysed.features);
  status.Update(within("parameters", analysed.layout.size, limits.parameter_bytes));
  status.Update(
      within("shared memory", kernel.static_bytes(ir::AddressSpace::kShared), limits.shared_bytes));
  status.Update(within("private memory", kernel.static_bytes(ir::AddressSpace::kPrivate),
                       limits.private_bytes));
  return status;
}

}  // namespace

Kernel::Kernel(std::shared_ptr<Engine> owner, ir::Kernel source)
    : engine(std::move(owner)),
      id(next_id()),
      ir(std::move(source)),
      layout(ir),
      features(ir),
      accesses(ir::accesses_of(ir)),
      uses(find_uses(ir, accesses)),
      statement_count(ir::count_statements(ir.body)),
      admission(admit(*this)) {}

absl::StatusOr<const backends::Code*> Kernel::code_for(const ir::Geometry& geometry) const {
  if (!admission.ok()) return admission;
  const backends::Target& target = engine->device->target();
  backends::Variant variant = target.variant_for(geometry);
  const std::scoped_lock lock(mutex_);
  auto found = std::ranges::find(compiled_, variant, &Compiled::variant);
  if (found == compiled_.end() && compiled_.size() >= kMaxSpecialisedVariants) {
    variant = {};
    found = std::ranges::find(compiled_, variant, &Compiled::variant);
  }
  if (found == compiled_.end()) {
    ++engine->compilations;
    const absl::StatusOr<backends::Binary> binary = target.compile(ir, variant);
    found = compiled_.insert(
        found, {variant, binary.ok() ? engine->device->load(*binary) : binary.status()});
  }
  if (!found->code.ok()) return found->code.status();
  return found->code->get();
}

}  // namespace sarek::jit
