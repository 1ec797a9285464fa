#include "jit/fusion/remedies.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/fold.h"
#include "jit/fusion/fuser.h"

namespace sarek::jit {
namespace {

using ir::Geometry;

// As many threads as before, or the next whole number of groups.
Geometry regrouped(Geometry geometry, const ir::Extents& threads) {
  for (const int axis : {0, 1, 2})
    geometry.groups[axis] =
        std::min<uint64_t>((geometry.global_size(axis) - 1) / threads[axis] + 1, UINT32_MAX);
  geometry.threads = threads;
  return geometry;
}

Geometry resized(Geometry geometry, const ir::Extents& threads) {
  geometry.threads = threads;
  return geometry;
}

// For `free` and `fixed`, the likeliest first. The second keeps its number of groups.
std::vector<std::pair<Geometry, Geometry>> geometries_to_try(const Geometry& free,
                                                             const Geometry& fixed) {
  std::vector<std::pair<Geometry, Geometry>> pairs = {{regrouped(free, fixed.threads), fixed},
                                                      {resized(free, fixed.threads), fixed}};
  // A group for each row of the other's, or for each of its own.
  for (const ir::Wide width :
       {free.thread_count() / ir::product(fixed.groups), ir::Wide{free.global_size(0)}}) {
    if (width == 0 || width > UINT32_MAX) continue;
    const ir::Extents row = {static_cast<uint32_t>(width), 1, 1};
    pairs.emplace_back(regrouped(free, row), fixed);
    pairs.emplace_back(regrouped(free, row), resized(fixed, row));
  }
  return pairs;
}

std::vector<ByteRange> ranges_of(const Launch& launch) {
  std::vector<ByteRange> ranges(launch.views.size());
  launch.kernel->ranges.find(launch, ranges);
  return ranges;
}

// Reductions have an element for each thread or warp, and a tree needs a power of two.
bool has_room_for(const Kernel& kernel, uint64_t threads) {
  const bool has_tree = ir::any_of<ir::Stmt>(kernel.ir.body, [](const ir::Stmt& stmt) {
    return stmt.is<ir::While>() && ir::contains<ir::Barrier>(stmt);
  });
  const uint64_t unit = kernel.features.warp ? ir::kWarpSize : 1;
  return threads % unit == 0 && (!has_tree || std::has_single_bit(threads)) &&
         std::ranges::all_of(kernel.ir.arrays, [&](const ir::Array& array) {
           return array.space != ir::AddressSpace::kShared || array.count >= threads / unit;
         });
}

// A kernel with a loop may have much work, which must stay spread over the device.
bool keeps_device_busy(const Launch& before, const Launch& after) {
  const ir::Wide processors = std::max<uint32_t>(before.kernel->engine->info().multiprocessors, 2);
  return !before.kernel->features.loop ||
         ir::product(after.geometry.groups) >=
             std::min(ir::product(before.geometry.groups), 4 * processors);
}

// Only its author knows for certain. But it must read the size of its group, and touch the same
// bytes.
bool seems_to_do_the_same(const Launch& before, const Launch& after) {
  const Geometry& was = before.geometry;
  const Geometry& now = after.geometry;
  if (was == now) return true;
  const Kernel& kernel = *before.kernel;
  const backends::Limits& limits = kernel.engine->info().limits;
  for (const int axis : {0, 1, 2}) {
    const auto follows_size = [&](const ir::ExprNode& node) {
      return (node.is(ir::Position::kGroupSize) || node.is(ir::Position::kGlobalId)) &&
             node.axis() == axis;
    };
    if (now.threads[axis] > limits.threads[axis] || now.groups[axis] > limits.groups[axis] ||
        (now.threads[axis] != was.threads[axis] &&
         !ir::any_of<ir::ExprNode>(kernel.ir.body, follows_size)))
      return false;
  }
  // Warps that never meet may each take the whole result for theirs.
  if (kernel.features.warp && !kernel.features.barrier && now.thread_count() != was.thread_count())
    return false;
  const ir::Wide threads = ir::product(now.threads);
  const uint32_t bound = kernel.ir.bounds.max_threads;
  if (kernel.ir.required_threads || threads > limits.group_threads ||
      (bound != 0 && threads > bound) ||
      (now.groups != was.groups && (kernel.features.barrier || kernel.features.shared_memory)) ||
      (now.groups == was.groups && now.thread_count() < was.thread_count() &&
       !kernel.features.loop) ||
      !has_room_for(kernel, static_cast<uint64_t>(threads)) || !kernel.bounds.check(after, 0).ok())
    return false;
  return std::ranges::equal(
      ranges_of(before), ranges_of(after), [](const ByteRange& a, const ByteRange& b) {
        return a.touched.begin == b.touched.begin && a.touched.end == b.touched.end;
      });
}

std::string spell_extents(const ir::Extents& extents) {
  return absl::StrJoin(std::span(extents).first(extents[2] > 1   ? 3
                                                : extents[1] > 1 ? 2
                                                                 : 1),
                       " x ");
}

std::string spell_launch(const Launch& launch) {
  const Geometry& geometry = launch.geometry;
  return absl::StrCat(launch.kernel->ir.name, " as ", spell_extents(geometry.groups),
                      ir::product(geometry.groups) == 1 ? " group of " : " groups of ",
                      spell_extents(geometry.threads), " threads");
}

}  // namespace

Remedies::Answer Remedies::ask_rules(Members launches) const {
  if (launches.size() > FusionGroup::kMaxMembers ||
      std::ranges::any_of(launches, [](const Launch* one) { return stands_alone(*one->kernel); }))
    return {};
  LazyKernels kernels(engine_);  // What is only imagined must not crowd out what runs.
  RuleSelection rules(kernels, environment_);
  std::optional<Finding> last;
  Answer answer;
  bool may_share = true;
  for (size_t count = 2; count <= launches.size(); ++count) {
    const policy::Permission permission =
        fuser_.permission(*launches[count - 2]->kernel, *launches[count - 1]->kernel);
    if (!permission.may_lie_side_by_side) return {};
    may_share = may_share && permission.allowed;
    auto [finding, guard] = rules.join(last ? &*last : nullptr, launches.first(count), may_share);
    answer.guard.insert(answer.guard.end(), guard.begin(), guard.end());
    if (finding.clusters.empty()) return answer;
    last = std::move(finding);
  }
  answer.fuses = last && std::ranges::none_of(last->clusters, &Stage::needs_dead_stores);
  return answer;
}

bool Remedies::may_search(const CacheKey& kernels) {
  const MutexLock lock(mutex_);
  int& count = searches_[kernels];
  if (count == kSearchesPerKernels) return false;
  ++count;
  return true;
}

bool Remedies::would_fuse(Members launches) {
  const CacheKey shape = shape_of(launches);
  if (const MutexLock lock(mutex_); const std::vector<Answer>* known = answers_.find(shape)) {
    for (const Answer& answer : *known) {
      if (ir::affine::check(answer.guard, InputsOf{launches})) return answer.fuses;
    }
  }
  if (!may_search(kernel_ids(launches))) return false;
  Answer answer = ask_rules(launches);
  const MutexLock lock(mutex_);
  return answers_[shape].emplace_back(std::move(answer)).fuses;
}

std::string Remedies::search(Members members, const Launch& next, uint32_t culprit) const {
  const Launch& earlier = *members[culprit];
  Launch first = earlier.unowned();
  Launch second = next.unowned();
  std::vector<const Launch*> changed(members.begin(), members.end());
  changed[culprit] = &first;
  changed.push_back(&second);

  for (size_t id = 0; id < next.views.size(); ++id) {
    const Kernel::ParameterUse& use = next.kernel->uses[id];
    const auto is_same = [&](const View& view) { return view.overlaps(next.views[id]); };
    if (!use.writes || use.reads || std::ranges::none_of(earlier.views, is_same)) continue;
    second.views[id].storage = std::make_shared<Storage>();
    if (ask_rules(changed).fuses)
      return absl::StrCat("Give ", next.kernel->ir.name, " another buffer for '",
                          next.kernel->ir.variables[id].name, "'",
                          ranges_of(next)[id].overwritten.contains(next.views[id].bytes)
                              ? ""
                              : ", with a copy of any elements that it does not write",
                          ", and they fuse");
    second.views[id] = next.views[id].unowned();
  }

  auto pairs = geometries_to_try(earlier.geometry, next.geometry);
  for (const auto& [later, other] : geometries_to_try(next.geometry, earlier.geometry))
    pairs.emplace_back(other, later);
  // One change is less to ask for than two.
  for (const size_t count : {1, 2}) {
    for (auto pair = pairs.begin(); pair != pairs.end(); ++pair) {
      if (std::find(pairs.begin(), pair, *pair) != pair) continue;
      std::tie(first.geometry, second.geometry) = *pair;
      std::vector<std::string> changes;
      if (first.geometry != earlier.geometry) changes.push_back(spell_launch(first));
      if (second.geometry != next.geometry) changes.push_back(spell_launch(second));
      if (changes.size() == count && keeps_device_busy(earlier, first) &&
          keeps_device_busy(next, second) && seems_to_do_the_same(earlier, first) &&
          seems_to_do_the_same(next, second) && ask_rules(changed).fuses)
        return absl::StrCat("Launch ", absl::StrJoin(changes, " and "),
                            ", if the code allows it, and they fuse");
    }
  }
  return "";
}

std::string Remedies::find(Members members, const Launch& next, const Verdict& refusal) {
  if (!refusal.link || refusal.places[0].empty()) return "";
  // A verdict serves many sizes, and a remedy names one.
  CacheKey key = {refusal.id};
  for (const Launch* launch : {members[refusal.link->member], &next})
    key.insert(key.end(), launch->geometry.groups.begin(), launch->geometry.groups.end());
  if (const MutexLock lock(mutex_); const std::string* known = known_.find(key)) return *known;
  if (!may_search({0, members[refusal.link->member]->kernel->id, next.kernel->id})) return "";
  std::string remedy = search(members, next, refusal.link->member);
  const MutexLock lock(mutex_);
  return known_.insert(key, std::move(remedy));
}

}  // namespace sarek::jit
