#include "ir/affine/footprints.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace sarek::ir::affine {

Stretch Footprint::bytes() const {
  if (!site.offset) return view;
  const auto [low, high] = box.image(*site.offset, 1).range;
  return Stretch{low, high + size()}.intersect(view);
}

bool Footprint::is_exact() const {
  const auto is_free = [&](const Form& form) {
    return std::ranges::none_of(
        form.terms, [&](const Term& term) { return owner->space.is_derived(term.digit); });
  };
  return site.offset && site.predicate.exact() && !site.may_be_cut_off && is_free(*site.offset) &&
         std::ranges::all_of(site.predicate.constraints, is_free);
}

bool Footprint::certainly_leaves_its_view() const {
  if (!is_exact()) return false;
  const Image image = box.image(*site.offset, 1);
  return image.attained && !view.contains({image.range.low, image.range.high + size()});
}

Footprints::Footprints(const Kernel& source, const Launch& launched,
                       std::span<const Access* const> accesses,
                       absl::FunctionRef<Stretch(VarId)> view_of)
    : kernel(source), launch(launched), space(launched, true) {
  std::vector<Target> targets;
  for (const Access* access : accesses) {
    if (access->is_direct) targets.push_back({access});
  }
  const std::vector<Site> sites = find_sites(Slice(kernel, targets), launch, space);
  absl::flat_hash_map<const Access*, const Site*> sites_by_access;
  for (const Site& site : sites) sites_by_access.try_emplace(targets[site.target].access, &site);
  for (const Access* access : accesses) {
    Site site{-1, {{}, true}, std::nullopt, true, false};
    if (access->is_direct) {
      const auto found = sites_by_access.find(access);
      if (found == sites_by_access.end()) continue;
      site = *found->second;
    }
    const Box box(space, site.predicate.constraints);
    if (box.empty()) continue;
    const Stretch view = view_of(access->parameter);
    if (site.offset) site.offset = *site.offset + view.begin;
    all.push_back({this, access, view, std::move(site), box});
  }
}

}  // namespace sarek::ir::affine
