#include "jit/fusion/verdict_cache.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sarek::jit {
namespace {

using ir::affine::Bound;
using ir::affine::Guard;
using ir::affine::Input;

constexpr size_t kMaxListsPerShape = 16;
constexpr size_t kMaxVerdictsPerKey = 32;
// How far a specialised value may count. Giving up on a fusion costs more than on a refusal.
constexpr int kStepsOfRefusals = 3;
constexpr int kStepsOfFusions = 64;
constexpr int kMaxRefusalsInARow = 32;

// Names the first view of the same allocation, and has a bit for each of them that overlaps.
template <typename Sink>
void describe_view(Members members, size_t member, size_t own, const Sink& sink) {
  const View& view = members[member]->views[own];
  uint64_t word = view.storage ? 1 : 0;
  bool is_first = true;
  for (size_t earlier = 0; view.storage && earlier <= member; ++earlier) {
    const auto& views = members[earlier]->views;
    for (size_t other = 0; other < (earlier == member ? own : views.size()); ++other) {
      if (views[other].storage != view.storage) continue;
      if (std::exchange(is_first, false)) word = uint64_t{1} << 40 | earlier << 20 | other;
      if (word >> 63 != 0) sink(std::exchange(word, 1));
      word = word << 1 | (view.bytes.overlaps(views[other].bytes) ? 1 : 0);
    }
  }
  sink(word);
}

// The head has no verdict of its own, so the second member's covers it.
template <typename Sink>
void describe_shape(Members members, bool with_views, const Sink& sink) {
  const size_t first = members.size() == 2 ? 0 : members.size() - 1;
  for (const Launch* launch : members.subspan(first)) {
    sink(launch->kernel->id);
    uint64_t geometry = 0;
    for (int axis = 0; axis < 3; ++axis) {
      geometry = geometry << 21 | uint64_t{launch->geometry.threads[axis]} << 1 |
                 (launch->geometry.groups[axis] > 1 ? 1 : 0);
    }
    sink(geometry);
  }
  for (size_t member = first; with_views && member < members.size(); ++member) {
    const Launch& launch = *members[member];
    for (size_t own = 0; own < launch.views.size(); ++own) {
      if (launch.kernel->ir.variables[own].type.is_pointer())
        describe_view(members, member, own, sink);
    }
  }
}

CacheKey key_of(VerdictCache::Chain chain, Members members, bool may_share) {
  CacheKey key = {(chain.empty() ? 0 : chain.back()->id) << 1 | (may_share ? 1 : 0)};
  describe_shape(members, true, [&](uint64_t word) { key.push_back(word); });
  return key;
}

CacheKey with_values(CacheKey key, const std::vector<Input>& inputs, Members members) {
  for (const Input input : inputs) key.push_back(InputsOf{members}(input));
  return key;
}

// Several attempts may have bounded one formula.
void merge_bounds(Guard& guard) {
  Guard merged;
  for (Bound& bound : guard) {
    const auto known = std::ranges::find(merged, bound.formula, &Bound::formula);
    if (known == merged.end()) {
      merged.push_back(std::move(bound));
    } else {
      known->range = {std::max(known->range.low, bound.range.low),
                      std::min(known->range.high, bound.range.high)};
    }
  }
  guard = std::move(merged);
}

void remove_implied(Guard& guard, VerdictCache::Chain chain) {
  std::erase_if(guard, [&](const Bound& bound) {
    return std::ranges::any_of(chain, [&](const auto& earlier) {
      return std::ranges::any_of(earlier->guard,
                                 [&](const Bound& known) { return known.implies(bound); });
    });
  });
}

std::string name_of(const ir::affine::Formula& formula, Members members) {
  std::string name;
  formula.for_each_input([&](Input input) {
    const ir::Kernel& kernel = members[input.member]->kernel->ir;
    if (!name.empty()) return;
    name = input.kind == Input::Kind::kGroups
               ? absl::StrCat(kernel.name, "'s grid")
               : absl::StrCat(kernel.name, "'s '", kernel.variables[input.index].name, "'");
  });
  return name;
}

std::shared_ptr<const Verdict> make_verdict(Finding finding, CacheKey shape, Guard guard) {
  const auto on_views = std::ranges::partition(guard, [](const Bound& bound) {
    bool has_value = false;
    bound.formula.for_each_input([&](Input input) {
      has_value |= input.kind == Input::Kind::kScalar || input.kind == Input::Kind::kGroups;
    });
    return has_value;
  });
  const size_t on_values = guard.size() - on_views.size();
  return std::make_shared<const Verdict>(
      Verdict{std::move(finding), next_id(), std::move(shape), std::move(guard), on_values});
}

template <typename T>
void add_recent(std::vector<T>& list, T item, size_t limit) {
  if (list.size() == limit) list.pop_back();
  list.insert(list.begin(), std::move(item));
}

}  // namespace

CacheKey kernel_ids(Members members) {
  CacheKey ids;
  for (const Launch* member : members) ids.push_back(member->kernel->id);
  return ids;
}

bool Verdict::holds(Members members, bool have_views_changed) const {
  std::span<const uint64_t> rest = std::span(shape).subspan(1);  // After the chain's id.
  bool is_same = true;
  describe_shape(members, have_views_changed, [&](uint64_t word) {
    is_same = is_same && !rest.empty() && rest.front() == word;
    if (is_same) rest = rest.subspan(1);
  });
  if (!is_same || (have_views_changed && !rest.empty())) return false;
  return ir::affine::check(
      std::span(guard).first(have_views_changed ? guard.size() : bounds_on_values),
      InputsOf{members});
}

std::shared_ptr<const Verdict> VerdictCache::find(Chain chain, Members members, bool may_share) {
  const CacheKey key = key_of(chain, members, may_share);
  const auto holds = [&](const std::shared_ptr<const Verdict>& verdict) {
    return verdict && ir::affine::check(verdict->guard, InputsOf{members});
  };
  const std::scoped_lock lock(mutex_);
  Shape* shape = shapes_.find(key);
  if (shape == nullptr) return nullptr;
  if (holds(shape->recent)) return shape->recent;
  for (const InputList& inputs : shape->specialised) {
    const auto* verdicts = verdicts_.find(with_values(key, inputs, members));
    if (verdicts == nullptr) continue;
    if (const auto found = std::ranges::find_if(*verdicts, holds); found != verdicts->end())
      return shape->recent = *found;
  }
  return holds(shape->surrender) ? shape->surrender : nullptr;
}

std::shared_ptr<const Verdict> VerdictCache::insert(Chain chain, Members members, bool may_share,
                                                    Finding finding, Guard guard) {
  merge_bounds(guard);
  remove_implied(guard, chain);
  InputList inputs;
  for (const Bound& bound : guard) {
    const auto& terms = bound.formula.terms;
    if (bound.is_specialised() && terms.size() == 1 && !terms[0].derived)
      inputs.push_back(terms[0].input);
  }
  const CacheKey key = key_of(chain, members, may_share);
  const CacheKey exact = with_values(key, inputs, members);

  const std::scoped_lock lock(mutex_);
  Shape* shape = shapes_.find(key);
  if (shape == nullptr) shape = &shapes_.insert(key, {});
  if (std::ranges::find(shape->specialised, inputs) == shape->specialised.end())
    add_recent(shape->specialised, std::move(inputs), kMaxListsPerShape);
  shape->recent = make_verdict(std::move(finding), key, std::move(guard));
  auto* verdicts = verdicts_.find(exact);
  add_recent(verdicts != nullptr ? *verdicts : verdicts_.insert(exact, {}), shape->recent,
             kMaxVerdictsPerKey);
  if (watch_for_counters(*shape, *shape->recent, members)) {
    counters_.insert(kernel_ids(members), shape->surrender);
  } else if (const auto* known =
                 shape->recent->joins() ? nullptr : counters_.find(kernel_ids(members));
             known != nullptr && ir::affine::check((*known)->guard, InputsOf{members})) {
    shape->surrender = make_verdict(**known, key, (*known)->guard);
  }
  shape->refusals_in_a_row = shape->recent->joins() ? 0 : shape->refusals_in_a_row + 1;
  if (shape->refusals_in_a_row >= kMaxRefusalsInARow) {
    const std::string reason = "new values keep coming, and keep being refused; for the last, ";
    shape->surrender =
        make_verdict({{}, shape->recent->rule, reason + shape->recent->reason}, key, {});
  }
  return shape->recent;
}

// A token's position never comes back soon enough to pay for a proof that specialises it.
bool VerdictCache::watch_for_counters(Shape& shape, const Verdict& verdict, Members members) {
  std::vector<Trend> trends;
  for (const Bound& bound : verdict.guard) {
    if (!bound.is_specialised()) continue;
    const auto known = std::ranges::find(shape.trends, bound.formula, &Trend::formula);
    Trend& trend = trends.emplace_back(
        known != shape.trends.end() ? *known : Trend{bound.formula, bound.range.low});
    if (const ir::Wide step = bound.range.low - trend.last; step != 0)
      trend = {bound.formula, bound.range.low, step, step == trend.step ? trend.repeats + 1 : 1};
  }
  shape.trends = std::move(trends);

  const auto counter = std::ranges::max_element(shape.trends, {}, &Trend::repeats);
  if (counter == shape.trends.end() ||
      counter->repeats < (verdict.joins() ? kStepsOfFusions : kStepsOfRefusals))
    return false;
  Guard guard = {{counter->formula}};
  (counter->step > 0 ? guard[0].range.low : guard[0].range.high) =
      counter->last - counter->step * counter->repeats;
  for (const Trend& trend : shape.trends) {
    bool may_grow = false;  // A grid keeps up with a count, in rare steps.
    trend.formula.for_each_input(
        [&](Input input) { may_grow |= input.kind == Input::Kind::kGroups; });
    if (trend.step == 0 && !may_grow) guard.push_back({trend.formula, {trend.last, trend.last}});
  }
  std::string reason = absl::StrCat("each value of ", name_of(counter->formula, members),
                                    " needs a proof of its own, and it keeps counting",
                                    verdict.joins() ? "" : "; for the last, " + verdict.reason);
  shape.surrender =
      make_verdict({{}, verdict.rule, std::move(reason)}, verdict.shape, std::move(guard));
  return true;
}

}  // namespace sarek::jit
