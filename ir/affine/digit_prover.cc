#include "ir/affine/digit_prover.h"

#include <algorithm>
#include <utility>

#include "ir/affine/box.h"
#include "ir/affine/sites.h"

namespace sarek::ir::affine {
namespace {

constexpr const char* kIndexNotAffine = "its index is not affine, or may overflow";
constexpr const char* kGuardNotAffine = "its loop is not counted, or its guard is not affine";

bool has_loop(const std::vector<Slice::Node>& nodes) {
  return std::ranges::any_of(nodes, [](const Slice::Node& node) {
    return node.stmt->is<While>() || has_loop(node.bodies[0]) || has_loop(node.bodies[1]);
  });
}

// Leaves a site of an open space with the digits of its thread and its own loops, so that each
// point of its box is one access again. All other digits are held at zero.
void keep_to_own_digits(Site& site, const DigitSpace& space) {
  Predicate& predicate = site.predicate;
  predicate.has_other_form |= site.may_be_cut_off;
  for (const Digit digit : space.live_digits()) {
    const auto has_it = [&](const Form& form) { return form.coefficient_of(digit) != 0; };
    if (!space.is_auxiliary(digit) || std::ranges::any_of(site.iterations, has_it)) continue;
    if (site.offset && has_it(*site.offset)) site.offset.reset();
    predicate.has_other_form |= std::erase_if(predicate.constraints, has_it) > 0;
    predicate.constraints.push_back({{{digit, -1}}});
  }
}

// The sites of a slice that some thread may reach, each with the box of those threads. If it
// `counts_loops`, a box is of threads and their iterations.
struct Sites {
  Sites(const Slice& slice, const Launch& launch, bool counts_loops = false)
      : space(launch, counts_loops) {
    for (Site& site : find_sites(slice, launch, space)) {
      if (counts_loops) keep_to_own_digits(site, space);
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

// A store's element, and then its constraints.
using StoreForms = std::vector<Form>;

// What must be added to each form of one to give the other's. Nothing unless all are constants.
std::optional<std::vector<Number>> distances(const StoreForms& from, const StoreForms& to) {
  if (!std::ranges::equal(from, to, {}, &Form::terms, &Form::terms)) return std::nullopt;
  std::vector<Number> all;
  all.reserve(from.size());
  for (size_t i = 0; i < from.size(); ++i) all.push_back(to[i].constant - from[i].constant);
  return all;
}

// Stores that are written out, as a vector's fields or a tile's rows are, become one that has a
// digit for each loop that could have been there.
std::optional<StoreForms> roll_up(std::vector<StoreForms> stores, DigitSpace& space) {
  std::ranges::sort(stores, {}, [](const StoreForms& store) { return store.front().constant; });
  while (stores.size() > 1) {
    const std::optional<std::vector<Number>> step = distances(stores[0], stores[1]);
    if (!step) return std::nullopt;
    const auto follows = [&](size_t i) { return distances(stores[i - 1], stores[i]) == step; };
    size_t trips = 2;
    while (trips < stores.size() && follows(trips)) ++trips;
    const std::optional<Form> iteration =
        space.add_auxiliary({Auxiliary::Kind::kLoopCounter}, {0, Wide{trips} - 1});
    if (!iteration || stores.size() % trips != 0) return std::nullopt;
    for (size_t i = trips; i < stores.size(); ++i) {
      if (i % trips != 0 && !follows(i)) return std::nullopt;
    }
    std::vector<StoreForms> rolled;
    for (size_t i = 0; i < stores.size(); i += trips) {
      StoreForms& own = rolled.emplace_back(stores[i]);
      for (size_t form = 0; form < own.size(); ++form)
        own[form] = own[form] + *iteration * (*step)[form].specialise();
    }
    stores = std::move(rolled);
  }
  return std::move(stores.front());
}

// For stores of which none makes a run by itself.
Answer<Runs> cover_together(const Slice& slice, const Launch& launch) {
  auto unknown = Answer<Runs>::unknown("its stores are not one contiguous run");
  Sites sites(slice, launch, true);
  std::vector<StoreForms> stores;
  for (const auto& [site, box] : sites.all) {
    const std::optional<Form> element =
        site.offset ? element_of(*site.offset, slice.targets[site.target].stride()) : std::nullopt;
    if (!element || !site.predicate.exact()) return unknown;
    std::ranges::copy(site.predicate.constraints,
                      std::back_inserter(stores.emplace_back(1, *element)));
  }
  const std::optional<StoreForms> all =
      stores.size() > 1 ? roll_up(std::move(stores), sites.space) : std::nullopt;
  if (!all) return unknown;
  const Box box(sites.space, std::span(*all).subspan(1));
  if (box.empty()) return unknown;
  const Image image = box.image(all->front(), 1);
  return image.kind == Image::Kind::kDense ? Answer<Runs>::yes({stretch_of(image.range, 1)})
                                           : unknown;
}

// Holds if each other access is followed, in the same iteration, by an anchor at its element that
// runs whenever it does. That is then the element's only anchor.
std::optional<Precedence> pair_with_anchors(const Slice& slice, size_t anchors,
                                            const Launch& launch) {
  const Sites sites(slice, launch, has_loop(slice.body));
  const auto element = [&](const Site& site) {
    return site.offset ? element_of(*site.offset, slice.targets[site.target].stride())
                       : std::nullopt;
  };
  const auto is_other_store = [&](const auto& entry) {
    return std::cmp_greater_equal(entry.first.target, anchors) &&
           slice.targets[entry.first.target].access->writes;
  };
  Precedence result{.immediate = true};
  for (auto other = sites.all.begin(); other != sites.all.end(); ++other) {
    const Site& site = other->first;
    if (std::cmp_less(site.target, anchors)) continue;
    const std::optional<Form> index = element(site);
    const auto is_known = [&](const Form& constraint) {
      return std::ranges::count(site.predicate.constraints, constraint) != 0;
    };
    const auto anchor = std::find_if(other + 1, sites.all.end(), [&](const auto& entry) {
      const Site& own = entry.first;
      return std::cmp_less(own.target, anchors) && own.predicate.exact() &&
             own.iterations == site.iterations && element(own) == index &&
             std::ranges::all_of(own.predicate.constraints, is_known);
    });
    if (!index || anchor == sites.all.end()) return std::nullopt;
    result.immediate &= !is_other_store(*other) ||
                        (site.predicate.exact() && std::none_of(other + 1, anchor, is_other_store));
  }
  return result;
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
  const Sites sites(access, launch, has_loop(access.body));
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
  const Sites sites(stores, launch, has_loop(stores.body));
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
    if (image.kind != Image::Kind::kDense) return cover_together(stores, launch);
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
  if (std::ranges::count_if(sites.all, is_anchor) != 1 || !is_anchor(sites.all.back()) ||
      sites.all.back().first.in_loop) {
    const std::optional<Precedence> paired = pair_with_anchors(accesses, anchors, launch);
    return paired ? Answer<Precedence>::yes(*paired) : unknown;
  }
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
