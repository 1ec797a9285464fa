#include "runtime/launch/usual_launch.h"

#include <bit>
#include <cmath>

#include "ir/passes/warps.h"
#include "runtime/api/state.h"

namespace sarek::detail {

UsualLaunch::UsualLaunch(const jit::Kernel& kernel)
    : applies_(kernel.capabilities.ok() && !kernel.ir.required_threads && !kernel.ir.native &&
               !kernel.has_dynamic_memory()),
      limits_(kernel.engine->info().limits) {
  for (size_t id = 0; id < kernel.ir.parameters.size(); ++id) {
    const ir::Parameter& parameter = kernel.ir.parameters[id];
    const ir::Type type = kernel.ir.variables[id].type;
    applies_ &= parameter.is_plain() && type != ir::kF16;
    if (type.is_pointer()) {
      const ir::Type pointee = parameter.pointee.value_or(ir::kU8);
      const bool is_float = pointee.is_float() && pointee != ir::kF16;
      slots_.push_back({Slot::Kind::kPointer,
                        {is_float ? Element::Kind::kFloat : Element::Kind::kInteger,
                         static_cast<size_t>(pointee.size())}});
    } else if (type.is_float()) {
      slots_.push_back({type == ir::kF32 ? Slot::Kind::kFloat : Slot::Kind::kDouble});
    } else {
      slots_.push_back({Slot::Kind::kInteger,
                        {},
                        static_cast<int64_t>(type.min()),
                        static_cast<int64_t>(std::min<ir::Wide>(type.max(), INT64_MAX))});
    }
  }
}

bool UsualLaunch::fill(const Geometry& asked, ir::Geometry& geometry) const {
  const auto take = [](const Dim3& extents, const ir::Extents& limits, ir::Extents& out) {
    out = {static_cast<uint32_t>(extents.x), static_cast<uint32_t>(extents.y),
           static_cast<uint32_t>(extents.z)};
    // Zero and negative extents wrap.
    return static_cast<uint64_t>(extents.x) - 1 < limits[0] &&
           static_cast<uint64_t>(extents.y) - 1 < limits[1] &&
           static_cast<uint64_t>(extents.z) - 1 < limits[2];
  };
  constexpr uint64_t kMaxRows = (ir::affine::kMaxOffset >> 32) / ir::kMaxEmulatedThreads;
  const auto& [groups, threads, shared_bytes, offset, leaves_group_size] = asked;
  return take(groups, limits_.groups, geometry.groups) &&
         take(threads, limits_.threads, geometry.threads) &&
         threads.x * threads.y * threads.z <=
             std::min<int64_t>(limits_.group_threads, ir::kMaxEmulatedThreads) &&
         static_cast<uint64_t>(groups.y) * groups.z <= kMaxRows && !leaves_group_size &&
         (shared_bytes | offset.x | offset.y | offset.z) == 0;
}

bool UsualLaunch::fill(const Geometry& geometry, std::span<const Argument> arguments,
                       jit::Launch& launch) const {
  if (!applies_ || arguments.size() != slots_.size() || !fill(geometry, launch.geometry))
    return false;
  const Slot* slot = slots_.data();
  for (const Argument& argument : arguments) {
    const auto& [kind, element, low, high] = *slot++;
    if (kind == Slot::Kind::kPointer) {
      const AnyBuffer* buffer = Access::buffer(argument);
      const std::shared_ptr<Allocation>* allocation =
          buffer != nullptr ? Access::allocation(*buffer) : nullptr;
      if (allocation == nullptr || &(*allocation)->engine() != launch.kernel->engine.get())
        return false;
      const Element held = Access::element(*buffer);
      const ir::affine::Interval bytes = Access::bytes(*buffer);
      if ((bytes.begin & (element.size - 1)) != 0 ||
          (held.kind != Element::Kind::kOther &&
           (held.kind != element.kind || held.size != element.size)))
        return false;
      launch.views.emplace_back(*allocation, bytes);
      launch.scalars.push_back(0);
      continue;
    }
    ir::Bits bits = 0;
    if (kind == Slot::Kind::kInteger) {
      const std::optional<int64_t> value = Access::small_integer(argument);
      if (!value || *value < low || *value > high) return false;
      bits = *value;
    } else {
      const std::optional<double> value = Access::real(argument);
      if (!value || !(std::fabs(*value) <= std::numeric_limits<float>::max())) return false;
      bits = kind == Slot::Kind::kFloat ? std::bit_cast<uint32_t>(static_cast<float>(*value))
                                        : std::bit_cast<uint64_t>(*value);
    }
    launch.views.emplace_back();
    launch.scalars.push_back(bits);
  }
  return true;
}

}  // namespace sarek::detail
