#include "jit/fusion/verdict_cache.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/cache/digest.h"
#include "jit/fusion/stored_formulas.h"

namespace sarek::jit {

auto members_of(Verdict& verdict, EntryFormat /*tag*/) {
  return std::tie(verdict.guard, verdict.joins, verdict.rule, verdict.reason, verdict.link,
                  verdict.detail, verdict.places);
}

namespace {

using ir::affine::Bound;
using ir::affine::Guard;
using ir::affine::Input;

constexpr size_t kMaxStoredPerShape = 96;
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
void describe_shape(Members members, bool with_views, const Sink& sink, bool with_ids = true) {
  const size_t first = members.size() == 2 ? 0 : members.size() - 1;
  for (const Launch* launch : members.subspan(first)) {
    if (with_ids) sink(launch->kernel->id);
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

CacheKey key_of(const VerdictCache::Question& question) {
  const auto& [chain, members, may_share] = question;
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

void remove_implied(Guard& guard, std::span<const VerdictPtr> chain) {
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

VerdictPtr finish_verdict(Verdict verdict, CacheKey shape) {
  const auto on_views = std::ranges::partition(verdict.guard, [](const Bound& bound) {
    bool has_value = false;
    bound.formula.for_each_input([&](Input input) {
      has_value |= input.kind == Input::Kind::kScalar || input.kind == Input::Kind::kGroups;
    });
    return has_value;
  });
  verdict.bounds_on_values = verdict.guard.size() - on_views.size();
  verdict.id = next_id();
  verdict.shape = std::move(shape);
  return std::make_shared<const Verdict>(std::move(verdict));
}

// For other values than those of `last`, so it claims no conflict. `why` says why those get no
// proof.
VerdictPtr make_refusal(const Verdict& last, const std::string& why, CacheKey shape, Guard guard) {
  Verdict verdict{};
  verdict.rule = last.rule;
  verdict.link = last.link;
  verdict.reason = why.empty() ? last.reason : why;
  if (!last.joins)
    verdict.detail = why.empty()
                         ? last.detail
                         : "for the last, " + (last.detail.empty() ? last.reason : last.detail);
  verdict.guard = std::move(guard);
  return finish_verdict(std::move(verdict), std::move(shape));
}

}  // namespace

CacheKey kernel_ids(Members members) {
  CacheKey ids;
  for (const Launch* member : members) ids.push_back(member->kernel->id);
  return ids;
}

CacheKey shape_of(Members members) {
  CacheKey shape;
  for (size_t count = 2; count <= members.size(); ++count)
    describe_shape(members.first(count), true, [&](uint64_t word) { shape.push_back(word); });
  return shape;
}

bool Verdict::check(Members members, bool have_views_changed) const {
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

std::shared_ptr<const VerdictCache::Stored> VerdictCache::stored_for(const CacheKey& key,
                                                                     const Question& question) {
  if (const MutexLock lock(mutex_); shapes_[key].stored) return shapes_[key].stored;
  const auto& [chain, members, may_share] = question;
  const auto stored = std::make_shared<Stored>();
  if (chain.empty() ? engine_.keeps_entries() : !chain.back()->digest.empty()) {
    std::string shape = may_share ? "shared" : "apart";
    describe_shape(
        members, true, [&](uint64_t word) { absl::StrAppend(&shape, " ", word); }, false);
    stored->key =
        engine_.key_for({"verdicts", settings_,
                         chain.empty() ? members.front()->kernel->digest() : chain.back()->digest,
                         members.back()->kernel->digest(), shape});
  }
  if (const std::optional<std::string> entry = engine_.recall(stored->key);
      entry && !read_entry(*entry, stored->verdicts))
    stored->verdicts.clear();
  const MutexLock lock(mutex_);
  return shapes_[key].stored = stored;
}

VerdictCache::Answer VerdictCache::find(const Question& question) {
  const Members members = question.members;
  const CacheKey key = key_of(question);
  const auto passes = [&](const VerdictPtr& verdict) {
    return verdict && ir::affine::check(verdict->guard, InputsOf{members});
  };
  const MutexLock lock(mutex_);
  Shape& shape = shapes_[key];
  const auto has_one = [&](const InputList& inputs) {
    mutex_.assert_held();
    auto* verdicts = verdicts_.find(with_values(key, inputs, members));
    const VerdictPtr* found = verdicts != nullptr ? verdicts->find(passes) : nullptr;
    if (found != nullptr) shape.recent = *found;
    return found != nullptr;
  };
  const bool is_known = passes(shape.recent) || shape.specialised.find(has_one) != nullptr;
  if (is_known && shape.recent->joins) return {shape.recent};
  if (passes(shape.fallback)) return {shape.fallback};  // It will also hold for the next values.
  if (is_known) return {shape.recent};
  return {nullptr, shape.recent != nullptr, shape.recent && !shape.has_joined};
}

VerdictPtr VerdictCache::load(const Question& question) {
  const Members members = question.members;
  const CacheKey key = key_of(question);
  const std::shared_ptr<const Stored> stored = stored_for(key, question);
  for (const std::string& text : stored->verdicts) {
    Verdict verdict{};
    if (!read_entry(text, verdict) || !ir::affine::check(verdict.guard, InputsOf{members}))
      continue;
    verdict.digest = digest_of({stored->key, text});
    return remember(key, members, std::move(verdict));
  }
  return nullptr;
}

VerdictPtr VerdictCache::insert(const Question& question, Finding finding, Guard guard) {
  merge_bounds(guard);
  remove_implied(guard, question.chain);
  Verdict verdict{};
  verdict.joins = !finding.clusters.empty();
  static_cast<Finding&>(verdict) = std::move(finding);
  verdict.guard = std::move(guard);
  const CacheKey key = key_of(question);
  if (const std::shared_ptr<const Stored> stored = stored_for(key, question);
      !stored->key.empty()) {
    std::string text = write_entry(verdict);
    verdict.digest = digest_of({stored->key, text});
    if (stored->verdicts.size() < kMaxStoredPerShape &&
        std::ranges::count(stored->verdicts, text) == 0) {
      const auto more = std::make_shared<Stored>(*stored);
      // The newest comes first, since it may replace one whose fusion has been lost.
      more->verdicts.insert(more->verdicts.begin(), std::move(text));
      engine_.keep(more->key, write_entry(more->verdicts));
      const MutexLock lock(mutex_);
      shapes_[key].stored = more;
    }
  }
  return remember(key, question.members, std::move(verdict));
}

VerdictPtr VerdictCache::remember(const CacheKey& key, Members members, Verdict made) {
  InputList inputs;
  for (const Bound& bound : made.guard) {
    const auto& terms = bound.formula.terms;
    if (bound.is_specialised() && terms.size() == 1 && !terms[0].derived)
      inputs.push_back(terms[0].input);
  }
  VerdictPtr verdict = finish_verdict(std::move(made), key);

  const MutexLock lock(mutex_);
  verdicts_[with_values(key, inputs, members)].insert(verdict);
  Shape& shape = shapes_[key];
  if (shape.specialised.find([&](const InputList& known) { return known == inputs; }) == nullptr)
    shape.specialised.insert(std::move(inputs));
  shape.recent = verdict;
  shape.has_joined |= verdict->joins;
  if (watch_for_counters(shape, *verdict, members)) {
    counters_.insert(kernel_ids(members), shape.fallback);
  } else if (const auto* known = verdict->joins ? nullptr : counters_.find(kernel_ids(members));
             known != nullptr && ir::affine::check((*known)->guard, InputsOf{members})) {
    shape.fallback = make_refusal(**known, "", key, (*known)->guard);
  }
  shape.refusals_in_a_row = verdict->joins ? 0 : shape.refusals_in_a_row + 1;
  if (shape.refusals_in_a_row >= kMaxRefusalsInARow) {
    shape.fallback =
        make_refusal(*verdict, "new values keep coming, and keep being refused", key, {});
  }
  return verdict;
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
      counter->repeats < (verdict.joins ? kStepsOfFusions : kStepsOfRefusals))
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
  const std::string why = absl::StrCat("each value of ", name_of(counter->formula, members),
                                       " needs a proof of its own, and it keeps counting",
                                       verdict.joins ? "" : " and being refused");
  shape.fallback = make_refusal(verdict, why, verdict.shape, std::move(guard));
  return true;
}

}  // namespace sarek::jit
