#include "jit/fusion/stage/overlay.h"

#include <algorithm>
#include <map>
#include <optional>

#include "ir/analysis/provenance.h"
#include "ir/fold.h"
#include "ir/rewrite.h"
#include "jit/fusion/stage/occupancy.h"

namespace sarek::jit {
namespace {

// Sources count on more than their arrays ask for: a vector needs 16 bytes, and a matrix 32.
constexpr uint32_t kLeastAlignment = 32;

std::vector<bool> find_overlayable(const ir::Kernel& kernel) {
  std::vector<bool> found;
  found.reserve(kernel.arrays.size());
  for (const ir::Array& array : kernel.arrays)
    found.push_back(array.space == ir::AddressSpace::kShared && !array.is_dynamic());
  std::optional<ir::ProvenanceAnalysis> provenance;
  ir::for_each<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
    const auto* atomic = stmt.as<ir::Atomic>();
    if (atomic == nullptr || atomic->value->type.size() != 8) return;
    if (!provenance) provenance.emplace(kernel);
    for (const ir::Base base : provenance->of(atomic->address).bases) {
      if (base.is_array) found[base.id] = false;
    }
  });
  return found;
}

}  // namespace

uint64_t count_overlayable_bytes(const ir::Kernel& kernel) {
  const std::vector<bool> overlayable = find_overlayable(kernel);
  uint64_t bytes = 0;
  for (size_t id = 0; id < overlayable.size(); ++id)
    bytes += overlayable[id] ? kernel.arrays[id].bytes() : 0;
  return bytes;
}

// It has a price: a barrier, and a compiler can no longer tell one stage's arrays apart.
bool plan_overlay(const backends::TargetInfo& target, std::span<const StagePtr> stages,
                  const ir::Extents& threads, Demands& all) {
  uint64_t largest = 0;
  for (const StagePtr& stage : stages)
    largest = std::max(largest, stage->demands.overlayable_bytes);
  const uint64_t limit = std::min(target.limits.shared_bytes, target.limits.static_shared_bytes);
  if (!target.is_gpu || largest == all.overlayable_bytes ||
      (all.shared_bytes <= limit && leaves_room_for_all(target, threads, all.shared_bytes)))
    return false;
  all.shared_bytes -= std::exchange(all.overlayable_bytes, largest) - largest;
  return true;
}

void overlay_arrays(ir::Kernel& kernel, std::span<const ArrayRange> ranges) {
  const std::vector<bool> overlayable = find_overlayable(kernel);
  ir::Array pool{"overlay", ir::AddressSpace::kShared, ir::kU8, 0};
  std::map<ir::ArrayId, uint64_t> starts;
  uint64_t bytes = 0;
  for (const auto& [first, end] : ranges) {
    uint64_t next = 0;
    for (ir::ArrayId id = first; id < end; ++id) {
      if (!overlayable[id]) continue;
      const ir::Array& array = kernel.arrays[id];
      const uint32_t alignment = std::max(array.alignment, kLeastAlignment);
      starts[id] = (next + alignment - 1) / alignment * alignment;
      next = starts[id] + array.bytes();
      pool.alignment = std::max(pool.alignment, array.alignment);
      if (array.element.size() > pool.element.size()) pool.element = array.element;
    }
    bytes = std::max(bytes, next);
  }
  if (starts.empty()) return;
  const int unit = pool.element.size();
  pool.count = (bytes + unit - 1) / unit;
  const ir::Expr base = ir::array_address(pool.space, kernel.arrays.size());
  kernel.arrays.push_back(std::move(pool));
  ir::rewrite_expressions(kernel.body, [&](const ir::Expr& node) {
    const auto start =
        node->kind == ir::ExprKind::kArray ? starts.find(node->array()) : starts.end();
    if (start == starts.end()) return node;
    return start->second == 0
               ? base
               : ir::offset(base, ir::constant(ir::kI32, start->second / unit), unit);
  });
}

}  // namespace sarek::jit
