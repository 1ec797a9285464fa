#include "jit/fusion/rules/id_strides.h"

#include <algorithm>
#include <utility>

namespace sarek::jit {
namespace {

const ir::affine::Term& lowest_term(const ir::affine::Form& form) {
  return *std::ranges::min_element(
      form.terms, {}, [](const ir::affine::Term& term) { return ir::magnitude(term.coefficient); });
}

}  // namespace

std::optional<IdStrides> IdStrides::of(const ir::affine::Footprint& footprint) {
  using ir::affine::Form;
  if (!footprint.site.offset) return std::nullopt;
  IdStrides result{};
  Form rest = footprint.box.substitute(*footprint.site.offset);
  ir::Wide first = 0;
  std::vector<Form> constraints = footprint.site.predicate.constraints;
  result.is_certain = footprint.is_exact() && footprint.box.exact() && !footprint.site.in_loop;
  for (const int axis : {0, 1, 2}) {
    const Form id =
        footprint.box.substitute(footprint.owner->space.position(ir::Position::kGlobalId, axis));
    const ir::affine::Image image = footprint.box.image(id, 1);
    const auto [low, high] = image.range;
    // One that mixes the axes, or leaves out a high part of an id, may leave out threads in
    // between.
    std::erase_if(constraints, [&](const Form& constraint) {
      const Form free = footprint.box.substitute(constraint);
      if (free.is_constant() || id.is_constant()) return free.is_constant();
      const ir::Wide lowest = id.coefficient_of(lowest_term(free).digit);
      if (lowest == 0) return false;
      Form high_part = id;
      high_part.terms.erase(std::ranges::remove_if(high_part.terms,
                                                   [&](const ir::affine::Term& term) {
                                                     return term.coefficient < lowest;
                                                   })
                                .begin(),
                            high_part.terms.end());
      return (free * lowest).terms == (high_part * lowest_term(free).coefficient).terms;
    });
    ir::Wide points = 1;
    for (const ir::affine::Term& term : id.terms)
      points *= footprint.owner->space.extent(term.digit).specialise();
    // A digit that has been fixed must not lie below a free one.
    result.is_certain &=
        footprint.owner->space.range(id).high - footprint.owner->space.range(id).low + 1 == points;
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
  result.is_certain &= constraints.empty();
  result.first = static_cast<int64_t>(first + rest.constant.specialise());
  return result;
}

// The offset is taken apart into one id for each axis, the longest stride first.
bool IdStrides::covers(const ir::affine::Footprint& other) const {
  using ir::affine::Form;
  if (!is_certain || !other.site.offset) return false;
  const auto range_of = [&](const Form& form) { return other.box.image(form, 1).range; };
  Form rest = other.box.substitute(*other.site.offset) + -first;
  const absl::InlinedVector<int, 3> order = axes();
  ir::Wide length = 1;  // Rows with no gap between them are one long row.
  for (size_t i = 0; i < order.size(); ++i) {
    const int64_t stride = strides[order[i]];
    if (stride < 0) return false;
    length *= count(order[i]);
    if (i + 1 < order.size() && ir::Wide{strides[order[i + 1]]} * count(order[i + 1]) == stride)
      continue;
    Form id;
    for (const auto& [digit, coefficient] : rest.terms) {
      if (coefficient % stride == 0) id.terms.push_back({digit, coefficient / stride});
    }
    id.constant = range_of(rest - id * stride).low.divided_by(stride);
    rest = rest - id * stride;
    if (range_of(id).low < 0 || range_of(id).high >= std::exchange(length, 1)) return false;
  }
  return rest == Form{};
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
