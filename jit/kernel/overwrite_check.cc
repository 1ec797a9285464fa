#include "jit/kernel/overwrite_check.h"

#include <algorithm>

#include "ir/analysis/liveness.h"
#include "ir/fold.h"
#include "jit/kernel/launch.h"

namespace sarek::jit {
namespace {

std::optional<std::vector<ir::VarId>> find_deciders(const Kernel& kernel, ir::VarId parameter) {
  std::vector<const ir::Stmt*> stores;
  for (const ir::Access& access : kernel.accesses) {
    if (access.parameter != parameter) continue;
    if (access.reads || !access.is_plain()) return std::nullopt;
    stores.push_back(access.stmt);
  }
  const ir::Liveness slice = ir::Liveness::of_accesses(kernel.ir.body, stores, true);
  const auto brings_data = [&](const ir::Stmt& stmt) {
    return slice.needed(stmt) && ir::parts_of(stmt).target != nullptr && !stmt.is<ir::Assign>();
  };
  if (stores.empty() || ir::any_of<ir::Stmt>(kernel.ir.body, brings_data)) return std::nullopt;
  std::vector<ir::VarId> deciders;
  slice.live_into(kernel.ir.body).for_each([&](ir::VarId id) {
    if (kernel.ir.is_parameter(id)) deciders.push_back(id);
  });
  // Plans do not look at their guards when only a float has changed.
  const auto is_float = [&](ir::VarId id) { return kernel.ir.variables[id].type.is_float(); };
  if (std::ranges::any_of(deciders, is_float)) return std::nullopt;
  return deciders;
}

}  // namespace

bool OverwriteCheck::overwrites(const Launch& later, const Launch& earlier,
                                ir::VarId parameter) const {
  if (later.kernel != earlier.kernel || later.geometry != earlier.geometry) return false;
  std::call_once(analysed_, [&] {
    for (ir::VarId id = 0; id < later.views.size(); ++id)
      deciders_.push_back(find_deciders(*later.kernel, id));
  });
  const auto is_same = [&](ir::VarId id) {
    return later.scalars[id] == earlier.scalars[id] &&
           later.views[id].storage == earlier.views[id].storage &&
           later.views[id].bytes == earlier.views[id].bytes;
  };
  const auto& deciders = deciders_[parameter];
  return deciders && std::ranges::all_of(*deciders, is_same);
}

}  // namespace sarek::jit
