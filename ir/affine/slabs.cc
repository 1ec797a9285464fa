#include "ir/affine/slabs.h"

#include <algorithm>

namespace sarek::ir::affine {

SlabFootprints::SlabFootprints(const Footprints& footprints, int axis)
    : footprints_(footprints), group_(footprints.space.position(Position::kGroupId, axis)) {
  const DigitSpace& space = footprints.space;
  for (const Digit digit : space.live_digits()) {
    whole_.resize(digit + 1, {0, 0});
    whole_[digit].high = space.extent(digit).specialise() - 1;
  }
  for (const auto& [kind, left, right, value] : space.auxiliaries()) {
    if (kind != Auxiliary::Kind::kLoopCounter)
      derived_.push_back({kind, space.refresh(left), space.refresh(right), space.refresh(value)});
  }
  for (const Footprint& footprint : footprints.all) {
    const auto [begin, end] = footprint.bytes();
    limits_.push_back(
        {static_cast<int64_t>(begin.specialise()), static_cast<int64_t>(end.specialise())});
  }
}

Range SlabFootprints::range_of(const Form& form) const {
  const Wide constant = form.constant.specialise();
  Range sum{constant, constant};
  for (const auto& [digit, coefficient] : form.terms) {
    const auto [low, high] = digits_[digit];
    sum.low += coefficient * (coefficient < 0 ? high : low);
    sum.high += coefficient * (coefficient < 0 ? low : high);
  }
  return sum;
}

// `number` is a constant plus a mixed-radix number. A digit narrows if those above it have one
// value.
void SlabFootprints::confine(const Form& number, Range values) {
  const Range possible = range_of(number);
  const Wide constant = number.constant.specialise();
  const Wide low = std::clamp(values.low, possible.low, possible.high) - constant;
  const Wide high = std::clamp(values.high, possible.low, possible.high) - constant;
  for (const auto& [digit, weight] : number.terms) {
    const Wide extent = whole_[digit].high + 1;
    if (low / weight / extent == high / weight / extent)
      digits_[digit] = {low / weight % extent, high / weight % extent};
  }
}

const std::vector<Interval>& SlabFootprints::bytes_of(Interval groups) {
  digits_ = whole_;
  confine(group_, {groups.begin, groups.end - 1});
  // A definition speaks only of earlier ones.
  for (const auto& [kind, left, right, value] : derived_) {
    const Range a = range_of(left);
    const Range b = range_of(right);
    if (kind == Auxiliary::Kind::kQuotient)
      confine(value, {floor_divide(a.low, b.low), floor_divide(a.high, b.low)});
    if (kind == Auxiliary::Kind::kMin)
      confine(value, {std::min(a.low, b.low), std::min(a.high, b.high)});
    if (kind == Auxiliary::Kind::kMax)
      confine(value, {std::max(a.low, b.low), std::max(a.high, b.high)});
  }
  bytes_ = limits_;
  for (size_t i = 0; i < bytes_.size(); ++i) {
    const Footprint& footprint = footprints_.all[i];
    const auto fails = [&](const Form& constraint) { return range_of(constraint).high < 0; };
    if (std::ranges::any_of(footprint.site.predicate.constraints, fails)) {
      bytes_[i] = {};
    } else if (footprint.site.offset) {
      const auto [low, high] = range_of(*footprint.site.offset);
      const auto within = [&](Wide byte) {
        return static_cast<int64_t>(
            std::clamp<Wide>(byte, bytes_[i].begin, std::max(bytes_[i].begin, bytes_[i].end)));
      };
      bytes_[i] = {within(low), within(high + footprint.size())};
    }
  }
  return bytes_;
}

}  // namespace sarek::ir::affine
