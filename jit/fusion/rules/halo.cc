// The pitches and steps are guessed from the loads' strides. Whatever the guess, a load's thread is
// the sum of its coordinates times the pitches, and the range of each coordinate is then proved.
#include "jit/fusion/rules/halo.h"

#include <algorithm>
#include <utility>

namespace sarek::jit {
namespace {

using ir::Position;
using ir::Wide;
using ir::affine::Auxiliary;
using ir::affine::DigitSpace;
using ir::affine::Extremes;
using ir::affine::Form;
using ir::affine::Number;

// A load's thread of the producer, where each minimum and maximum takes one side. So a clamped
// index is a neighbour in one case, and the edge in another that only the threads at the edge have.
struct LoadCase {
  Form thread;
  std::vector<Form> constraints;
};

constexpr size_t kMaxLoadCases = 1024;

// For the first `count` auxiliaries, the latest first, since it may be defined by earlier ones.
void add_cases(const DigitSpace& space, size_t count, LoadCase whole, std::vector<LoadCase>& out) {
  if (out.size() > kMaxLoadCases || ir::affine::Box(space, whole.constraints).empty()) return;
  for (; count > 0; --count) {
    const Auxiliary& choice = space.auxiliaries()[count - 1];
    const Form value = space.refresh(choice.value);
    const bool is_min = choice.kind == Auxiliary::Kind::kMin;
    if ((!is_min && choice.kind != Auxiliary::Kind::kMax) || value.terms.size() != 1) continue;
    const auto weight = [&](const Form& form) { return form.coefficient_of(value.terms[0].digit); };
    if (weight(whole.thread) == 0 && std::ranges::none_of(whole.constraints, weight)) continue;
    const std::array sides = {space.refresh(choice.left), space.refresh(choice.right)};
    for (const int side : {0, 1}) {
      const auto decided = [&](const Form& form) {
        return form + (sides[side] - value) * weight(form);
      };
      LoadCase own{decided(whole.thread), {(sides[1 - side] - sides[side]) * (is_min ? 1 : -1)}};
      std::ranges::transform(whole.constraints, std::back_inserter(own.constraints), decided);
      add_cases(space, count - 1, std::move(own), out);
    }
    return;
  }
  // A box takes a bound on an id alone, so a loop over taps counts as its farthest.
  for (Form& constraint : whole.constraints) {
    Form taps;
    std::ranges::copy_if(constraint.terms, std::back_inserter(taps.terms),
                         [&](const auto& term) { return space.is_auxiliary(term.digit); });
    if (taps.terms != constraint.terms) constraint = constraint - taps + space.range(taps).high;
  }
  out.push_back(std::move(whole));
}

std::optional<Form> thread_of(const ShiftedLoad& load) {
  const ir::affine::Footprint& footprint = *load.footprint;
  if (!footprint.site.offset) return std::nullopt;
  Form thread = *footprint.site.offset + footprint.view.begin * -1;
  for (ir::affine::Term& term : thread.terms) {
    if (term.coefficient % footprint.size() != 0) return std::nullopt;
    term.coefficient /= footprint.size();
  }
  if (!thread.constant.is_multiple_of(footprint.size())) return std::nullopt;
  thread.constant = thread.constant.divided_by(footprint.size()) - load.shift;
  return thread;
}

class HaloFinder {
 public:
  HaloFinder(const ir::affine::Footprints& owner, std::vector<LoadCase> cases, int64_t max_cells)
      : space_(owner.space), launch_(owner.launch), cases_(std::move(cases)), max_(max_cells) {}

  std::optional<Halo> run(ir::affine::Stretch working) && {
    if (!guess_dimensions() || !measure() || !cover(working)) return std::nullopt;
    return halo_.cells() <= max_ && has_reciprocals() ? std::optional(std::move(halo_))
                                                      : std::nullopt;
  }

 private:
  using Coordinates = absl::InlinedVector<Form, 3>;

  Wide stride_of(ir::affine::Digit digit) const {
    for (const LoadCase& each : cases_) {
      if (const Wide stride = each.thread.coefficient_of(digit); stride != 0) return stride;
    }
    return 0;
  }
  Wide stride_of(const Form& id) const {
    return id.is_constant() ? 0 : stride_of(id.terms[0].digit) / id.terms[0].coefficient;
  }

  bool guess_dimensions() {
    for (const int axis : {0, 1, 2}) {
      const Form local = space_.position(Position::kLocalId, axis);
      const Form group = space_.position(Position::kGroupId, axis);
      for (const ir::affine::Term& term : local.terms)
        in_group_ = in_group_ + Form{{{term.digit, 1}}} * stride_of(term.digit);
      const Wide step = stride_of(group);
      const Wide pitch = stride_of(local) != 0 ? stride_of(local) : step;
      if ((step <= 0 && !group.is_constant()) || pitch < 0 ||
          std::max(step, pitch) > ir::kI32.max())
        return false;
      of_group_ = of_group_ + group * step;
      if (pitch != 0)
        halo_.dimensions.push_back(
            {static_cast<int64_t>(pitch), 0, axis, static_cast<int64_t>(step)});
    }
    if (halo_.dimensions.empty()) return false;
    std::ranges::sort(halo_.dimensions, {}, &Halo::Dimension::pitch);
    halo_.dimensions.front().pitch = 1;
    int64_t below = 1;
    for (Halo::Dimension& own : halo_.dimensions) {
      if (own.pitch % std::exchange(below, own.pitch) != 0 || own.step % own.pitch != 0)
        return false;
      own.step /= own.pitch;
    }
    return true;
  }

  // The constant goes to the coordinates so as to leave the least to each lower one.
  Coordinates take_apart(Form rest, const ir::affine::Box& box) const {
    Coordinates coordinates(halo_.dimensions.size());
    for (size_t d = coordinates.size() - 1; d > 0; --d) {
      const int64_t pitch = halo_.dimensions[d].pitch;
      for (const auto& [digit, coefficient] : rest.terms) {
        if (coefficient % pitch == 0) coordinates[d].terms.push_back({digit, coefficient / pitch});
      }
      const Number low = box.image(rest - coordinates[d] * pitch, 1).range.low;
      coordinates[d].constant = (low + pitch / 2).divided_by(pitch);
      rest = rest - coordinates[d] * pitch;
    }
    coordinates[0] = std::move(rest);
    return coordinates;
  }

  // A load is measured from its thread's place in the group, since a guard bounds only the global
  // id.
  bool measure() {
    const Form own = in_group_ + of_group_;
    const ir::affine::Box everywhere(space_, {});
    const Coordinates places = take_apart(in_group_, everywhere);
    const LoadCase& first = cases_.front();
    halo_.origin =
        ir::affine::Box(space_, first.constraints).image(first.thread - own, 1).range.low;
    absl::InlinedVector<ir::affine::Stretch, 3> reaches(places.size());
    for (const LoadCase& each : cases_) {
      const ir::affine::Box box(space_, each.constraints);
      const Coordinates distances = take_apart(each.thread - own + halo_.origin * -1, box);
      for (size_t d = 0; d < places.size(); ++d) {
        const Extremes distance = box.image(distances[d], 1).range;
        const Extremes place = space_.range(places[d]);
        reaches[d] = reaches[d].hull({place.low + distance.low, place.high + distance.high + 1});
      }
    }
    for (size_t d = 0; d < places.size(); ++d) {
      if (!grow(d, reaches[d].end - reaches[d].begin)) return false;
      halo_.origin += reaches[d].begin * halo_.dimensions[d].pitch;
    }
    return join_short_rows();
  }

  // Rows that the box overlaps are one long row.
  bool join_short_rows() {
    auto& dimensions = halo_.dimensions;
    for (size_t d = 0; d + 1 < dimensions.size(); ++d) {
      const int64_t length = row_length(d);
      if (dimensions[d].extent <= length) continue;
      if (dimensions[d].step != 0) return false;
      const Halo::Dimension upper = dimensions[d + 1];
      dimensions[d] = {dimensions[d].pitch, dimensions[d].extent, upper.axis, upper.step * length};
      dimensions.erase(dimensions.begin() + d + 1);
      return grow(d, Wide{upper.extent - 1} * length) && join_short_rows();
    }
    return true;
  }

  // Adds cells that no load needs, where the owned ones would leave out a working thread.
  bool cover(ir::affine::Stretch working) {
    const size_t top = halo_.dimensions.size() - 1;
    for (size_t d = 0; d <= top; ++d) {
      const Halo::Dimension& own = halo_.dimensions[d];
      if (!grow(d, own.step - own.extent) ||
          (d < top && (!grow(d, row_length(d) - span(d)) || own.extent > row_length(d))))
        return false;
    }
    const int64_t pitch = halo_.dimensions[top].pitch;
    if (working.begin < halo_.origin) {
      const Number rows = (halo_.origin - working.begin).divided_upwards_by(pitch);
      if (!grow(top, rows)) return false;
      halo_.origin = halo_.origin - rows * pitch;
    }
    if (!grow(top, (working.end - halo_.origin).divided_upwards_by(pitch) - span(top)))
      return false;
    Number end = halo_.origin;
    for (size_t d = 0; d <= top; ++d) end += span(d) * halo_.dimensions[d].pitch;
    return halo_.origin > -ir::kI32.max() / 2 && end < ir::kI32.max() / 2;
  }

  // It never shrinks.
  bool grow(size_t d, Number by) {
    int64_t& extent = halo_.dimensions[d].extent;
    if (by > max_ - extent) return false;
    if (by > 0) extent += static_cast<int64_t>(by.specialise());
    return true;
  }

  int64_t row_length(size_t d) const {
    return halo_.dimensions[d + 1].pitch / halo_.dimensions[d].pitch;
  }
  // Of all groups together.
  Number span(size_t d) const {
    const Halo::Dimension& own = halo_.dimensions[d];
    return own.step == 0 ? own.extent : (launch_.groups(own.axis) - 1) * own.step + own.extent;
  }

  // A reciprocal is rounded up, so the farthest cell is the first whose quotient would be too high.
  bool has_reciprocals() const {
    Wide farthest = halo_.dimensions[0].extent - 1;
    for (size_t d = 1; d < halo_.dimensions.size(); ++d) {
      const Halo::Dimension& own = halo_.dimensions[d];
      farthest += Wide{own.extent - 1} * own.pitch;
      if (own.pitch < 2 || farthest * halo_.reciprocal(d) >> 32 != own.extent - 1) return false;
    }
    return true;
  }

  const DigitSpace& space_;
  const ir::affine::Launch& launch_;
  const std::vector<LoadCase> cases_;
  const int64_t max_;
  // How the loads seem to move with the local ids, and with the groups.
  Form in_group_;
  Form of_group_;
  Halo halo_;
};

}  // namespace

int64_t Halo::cells() const {
  int64_t count = 1;
  for (const Dimension& own : dimensions) count *= own.extent;
  return count;
}

int64_t Halo::owned_cells() const {
  int64_t count = 1;
  for (const Dimension& own : dimensions) count *= own.step != 0 ? own.step : own.extent;
  return count;
}

uint32_t Halo::reciprocal(size_t d) const {
  return static_cast<uint32_t>(((int64_t{1} << 32) + dimensions[d].pitch - 1) /
                               dimensions[d].pitch);
}

std::optional<Halo> find_halo(std::span<const ShiftedLoad> loads, ir::affine::Stretch working,
                              int64_t max_cells) {
  if (loads.empty()) return std::nullopt;
  const ir::affine::Footprints& owner = *loads.front().footprint->owner;
  std::vector<LoadCase> cases;
  for (const ShiftedLoad& load : loads) {
    const std::optional<Form> thread = thread_of(load);
    if (!thread) return std::nullopt;
    add_cases(owner.space, owner.space.auxiliaries().size(),
              {*thread, load.footprint->site.predicate.constraints}, cases);
  }
  if (cases.empty() || cases.size() > kMaxLoadCases) return std::nullopt;
  return HaloFinder(owner, std::move(cases), max_cells).run(working);
}

}  // namespace sarek::jit
