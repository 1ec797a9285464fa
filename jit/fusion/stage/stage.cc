#include "jit/fusion/stage/stage.h"

#include <algorithm>
#include <utility>

#include "backends/host/host_device.h"
#include "ir/fold.h"
#include "jit/fusion/stage/overlay.h"

namespace sarek::jit {
namespace {

int count_nested_loops(const ir::Body& body, bool is_in_loop) {
  int count = 0;
  for (const ir::Stmt& stmt : body) {
    count += is_in_loop && stmt.is<ir::While>() ? 1 : 0;
    ir::for_each_body(stmt, [&](const ir::Body& inner) {
      count += count_nested_loops(inner, is_in_loop || stmt.is<ir::While>());
    });
  }
  return count;
}

}  // namespace

// Two threads may both write it. The first to finish counts.
std::shared_ptr<const Kernel> LazyKernel::kernel() const {
  MutexLock lock(mutex_);
  if (kernel_) return kernel_;
  const std::shared_ptr<const Writer> write = write_;
  lock.unlock();
  const backends::DefaultFloatMode mode;  // For folding constants.
  const auto written =
      std::make_shared<Kernel>(engine_, (*write)(), nullptr, Kernel::Origin::kFusion);
  lock.lock();
  if (!kernel_) kernel_ = written;
  write_ = nullptr;
  return kernel_;
}

bool LazyKernel::admits(const std::vector<ir::VarId>& stand_ins) const {
  constexpr size_t kMaxForms = 3;
  const MutexLock lock(mutex_);
  if (std::ranges::count(admitted_, stand_ins) != 0) return true;
  if (admitted_.size() == kMaxForms) return false;
  admitted_.push_back(stand_ins);
  return true;
}

std::shared_ptr<const LazyKernel> LazyKernels::find(const CacheKey& key, LazyKernel::Writer write) {
  const MutexLock lock(mutex_);
  if (const auto* lazy_kernel = known_.find(key)) return *lazy_kernel;
  return known_.insert(key, std::make_shared<const LazyKernel>(engine, std::move(write)));
}

Demands& Demands::operator+=(const Demands& other) {
  statements += other.statements;
  parameter_bytes += other.parameter_bytes;
  private_bytes += other.private_bytes;
  shared_bytes += other.shared_bytes;
  overlayable_bytes += other.overlayable_bytes;
  nested_loops += other.nested_loops;
  with_shared_memory += other.with_shared_memory;
  with_dynamic_memory += other.with_dynamic_memory;
  with_loops += other.with_loops;
  with_barriers += other.with_barriers;
  return *this;
}

const View& Stage::view(Members launches, ir::VarId parameter) const {
  static const View none;
  const Argument& argument = arguments[parameter];
  return argument.formula || argument.index == Argument::kCounter
             ? none
             : launches[argument.member]->views[argument.index];
}

StagePtr stage_of(Members members, uint32_t member) {
  const Launch& launch = *members[member];
  const Kernel& kernel = *launch.kernel;
  Stage stage{std::make_shared<const LazyKernel>(launch.kernel),
              {},
              {},
              launch.geometry.threads,
              uint64_t{1} << member,
              {}};
  for (uint32_t id = 0; id < launch.views.size(); ++id) stage.arguments.push_back({member, id});
  for (uint32_t axis = 0; axis < 3; ++axis) {
    const ir::affine::Input count{ir::affine::Input::Kind::kGroups, static_cast<uint16_t>(member),
                                  axis};
    stage.groups[axis] = launch.geometry.groups[axis] > 1 ? ir::affine::Formula{{{1, count}}}
                                                          : ir::affine::Formula{{}, 1};
  }
  const bool emulates = kernel.features.warp && kernel.engine->info().emulates_warps;
  stage.demands = {
      .statements = kernel.statement_count,
      .parameter_bytes = (kernel.parameter_bytes + 7) / 8 * 8,
      .private_bytes = kernel.ir.static_bytes(ir::AddressSpace::kPrivate),
      .shared_bytes = kernel.static_shared_bytes,
      .overlayable_bytes = kernel.features.shared_memory ? count_overlayable_bytes(kernel.ir) : 0,
      .nested_loops = kernel.features.loop ? count_nested_loops(kernel.ir.body, false) : 0,
      .with_shared_memory = kernel.features.shared_memory || emulates ? 1 : 0,
      .with_dynamic_memory = kernel.has_dynamic_memory() ? 1 : 0,
      .with_loops = kernel.features.loop ? 1 : 0,
      .with_barriers = kernel.features.barrier || emulates ? 1 : 0};
  return std::make_shared<const Stage>(std::move(stage));
}

}  // namespace sarek::jit
