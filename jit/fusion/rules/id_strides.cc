#include "jit/fusion/rules/id_strides.h"

#include <algorithm>

namespace sarek::jit {

std::optional<IdStrides> IdStrides::of(const ir::affine::Footprint& footprint) {
  using ir::affine::Form;
  if (!footprint.site.offset) return std::nullopt;
  IdStrides result{};
  Form rest = footprint.box.substitute(*footprint.site.offset);
  ir::Wide first = 0;
  for (const int axis : {0, 1, 2}) {
    const Form id =
        footprint.box.substitute(footprint.owner->space.position(ir::Position::kGlobalId, axis));
    const auto [low, high] = footprint.box.image(id, 1).range;
    result.ids[axis] = {static_cast<int64_t>(low.specialise()),
                        static_cast<int64_t>(high.specialise()) + 1};
    if (id.is_constant()) continue;
    const ir::affine::Term& term = id.terms.front();
    const ir::Wide stride = rest.coefficient_of(term.digit) / term.coefficient;
    rest = rest - id * stride;
    first += stride * result.ids[axis].begin;
    result.strides[axis] = result.count(axis) > 1 ? static_cast<int64_t>(stride) : 0;
  }
  if (!rest.is_constant()) return std::nullopt;
  result.first = static_cast<int64_t>(first + rest.constant.specialise());
  return result;
}

absl::InlinedVector<int, 3> IdStrides::axes() const {
  absl::InlinedVector<int, 3> found;
  for (const int axis : {0, 1, 2}) {
    if (strides[axis] != 0) found.push_back(axis);
  }
  std::ranges::sort(found, std::greater{}, [&](int axis) { return strides[axis]; });
  return found;
}

}  // namespace sarek::jit
