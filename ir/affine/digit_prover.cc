#include "ir/affine/digit_prover.h"

#include <algorithm>

#include "ir/affine/box.h"
#include "ir/affine/sites.h"

namespace sarek::ir::affine {
namespace {

constexpr const char* kIndexNotAffine = "its index is not affine, or may overflow";
constexpr const char* kGuardNotAffine = "it is in a loop, or its guard is not affine";

// The sites of a slice that some thread may reach, each with the box of those threads.
struct Sites {
  Sites(const Slice& slice, const Launch& launch) : space(launch) {
    for (Site& site : find_sites(slice, launch, space)) {
      const Box box(space, site.predicate.constraints);
      if (!box.empty()) all.emplace_back(std::move(site), box);
    }
  }
  Sites(const Sites&) = delete;  // The boxes refer to `space`.
  Sites& operator=(const Sites&) = delete;

  DigitSpace space;
  std::vector<std::pair<Site, Box>> all;
};

template <typename T>
Answer<T> without_offset(const Site& site) {
  return site.offset_is_data ? Answer<T>::no(kIndexIsData) : Answer<T>::unknown(kIndexNotAffine);
}

Stretch stretch_of(Extremes range, int64_t width) { return {range.low, range.high + width}; }

// The offset in elements. Nothing if it may fall between two.
std::optional<Form> element_of(Form offset, int size) {
  if (!offset.constant.is_multiple_of(size)) return std::nullopt;
  offset.constant = offset.constant.divided_by(size);
  for (Term& term : offset.terms) {
    if (term.coefficient % size != 0) return std::nullopt;
    term.coefficient /= size;
  }
  return offset;
}

}  // namespace

Answer<Threads> DigitProver::threads(const Slice& access, const Launch& launch) {
  const Sites sites(access, launch);
  if (sites.all.empty()) return Answer<Threads>::yes({});
  const auto& [site, box] = sites.all.front();
  const Image image = box.image(sites.space.position(Position::kGlobalId, 0), 1);
  const Stretch possible = stretch_of(image.range, 1);
  const bool certain = site.predicate.exact() && image.kind == Image::Kind::kDense;
  return {Threads{possible, certain ? possible : Stretch{}},
          image.attained && !site.predicate.has_other_form};
}

Answer<Reach> DigitProver::reach(const Slice& access, const Launch& launch) {
  const Sites sites(access, launch);
  if (sites.all.empty()) return Answer<Reach>::yes({});
  const auto& [site, box] = sites.all.front();
  if (!site.offset) return without_offset<Reach>(site);
  const Image image = box.image(*site.offset, 1);
  return {Reach{stretch_of(image.range, access.targets[0].size()),
                image.attained && site.predicate.exact()},
          image.attained && !site.predicate.has_other_form};
}

Answer<Number> DigitProver::origin(const Slice& access, const Launch& launch) {
  const Sites sites(access, launch);
  if (sites.all.empty()) return Answer<Number>::yes(0);
  const auto& [site, box] = sites.all.front();
  if (!site.offset) return without_offset<Number>(site);
  const Form own = sites.space.position(Position::kGlobalId, 0) * access.targets[0].stride();
  const Image image = box.image(*site.offset - own, 1);
  const auto [low, high] = image.range;
  if (low == high && low >= -kMaxOffset && low <= kMaxOffset) return Answer<Number>::yes(low);
  return {std::nullopt, image.attained && !site.predicate.has_other_form, kNotOwnIndex};
}

Answer<Runs> DigitProver::coverage(const Slice& stores, const Launch& launch) {
  const Sites sites(stores, launch);
  Runs runs;
  for (const auto& [site, box] : sites.all) {
    if (site.predicate.depends_on_data) return Answer<Runs>::no(kGuardIsData);
    if (!site.offset) return without_offset<Runs>(site);
    if (site.predicate.has_other_form) return Answer<Runs>::unknown(kGuardNotAffine);
    const auto element =
        element_of(box.substitute(*site.offset), stores.targets[site.target].stride());
    if (!element) return Answer<Runs>::unknown("its stores may straddle elements");
    const Image image = box.image(*element, 1);
    if (image.kind == Image::Kind::kRepeats) return Answer<Runs>::no(kStoredTwice);
    if (image.kind != Image::Kind::kDense) {
      return Answer<Runs>::unknown("its stores are not one contiguous run");
    }
    runs.push_back(stretch_of(image.range, 1));
  }
  std::ranges::sort(runs, {}, &Stretch::begin);
  Runs merged;
  for (const Stretch run : runs) {
    if (merged.empty() || merged.back().end < run.begin) {
      merged.push_back(run);
    } else if (merged.back().end == run.begin) {
      merged.back().end = run.end;
    } else {
      return Answer<Runs>::no(kStoredTwice);
    }
  }
  return Answer<Runs>::yes(std::move(merged));
}

Answer<Precedence> DigitProver::precedence(const Slice& accesses, size_t anchors,
                                           const Launch& launch) {
  const Sites sites(accesses, launch);
  const auto is_anchor = [&](const auto& entry) {
    return std::cmp_less(entry.first.target, anchors);
  };
  const auto element = [&](const Site& site) {
    if (!site.offset || site.in_loop) return std::optional<Form>{};
    return element_of(*site.offset, accesses.targets[site.target].stride());
  };
  auto unknown = Answer<Precedence>::unknown("its accesses do not share one affine index");
  if (std::ranges::count_if(sites.all, is_anchor) != 1 || !is_anchor(sites.all.back()))
    return unknown;
  const Site& anchor = sites.all.back().first;
  const std::optional<Form> index = element(anchor);
  if (!index) return unknown;

  // All use one index, and no two threads that could run either access have the same.
  for (const auto& [site, box] : std::span(sites.all).first(sites.all.size() - 1)) {
    if (site.offset_is_data) return Answer<Precedence>::no(kIndexIsData);
    if (element(site) != index) return unknown;
    std::vector<Form> common = site.predicate.constraints;
    std::erase_if(common, [&](const Form& constraint) {
      return std::ranges::count(anchor.predicate.constraints, constraint) == 0;
    });
    const Box either(sites.space, common);
    if (either.empty()) return unknown;
    const Image::Kind kind = either.image(*index, 1).kind;
    if (kind != Image::Kind::kDense && kind != Image::Kind::kSparse) return unknown;
  }
  return Answer<Precedence>::yes({.immediate = true});
}

}  // namespace sarek::ir::affine
