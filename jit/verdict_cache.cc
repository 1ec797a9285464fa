#include "jit/verdict_cache.h"

#include <algorithm>
#include <utility>

namespace sarek::jit {
namespace {

constexpr size_t kMaxListsPerShape = 8;

}  // namespace

// A view that overlaps no other adds nothing, so moving it does not call for a new proof.
CacheKey VerdictCache::shape_of(const Verdict* chain, Members members) {
  CacheKey key = {chain != nullptr ? chain->id : 0};
  for (size_t member = chain != nullptr ? members.size() - 1 : 0; member < members.size();
       ++member) {
    const Launch& launch = *members[member];
    key.push_back(launch.kernel->id);
    for (int axis = 0; axis < 3; ++axis) {
      key.push_back(uint64_t{launch.geometry.groups[axis]} << 32 | launch.geometry.threads[axis]);
    }
    const size_t count_at = key.size();
    key.push_back(0);
    for (size_t own = 0; own < launch.views.size(); ++own) {
      const View& view = launch.views[own];
      for (size_t earlier = 0; view.storage && earlier <= member; ++earlier) {
        const auto& views = members[earlier]->views;
        for (size_t other = 0; other < (earlier == member ? own : views.size()); ++other) {
          if (!view.overlaps(views[other])) continue;
          const ir::affine::Interval relative = views[other].bytes.shifted(-view.bytes.begin);
          key.push_back(own << 40 | earlier << 20 | other);
          key.push_back(relative.begin);
          key.push_back(relative.end);
          key.push_back(view.bytes.end - view.bytes.begin);
          ++key[count_at];
        }
      }
    }
  }
  return key;
}

CacheKey VerdictCache::with_values(CacheKey key, const ScalarList& scalars, Members members) {
  for (const auto& [member, parameter] : scalars) {
    key.push_back(member << 32 | parameter);
    key.push_back(members[member]->scalars[parameter]);
  }
  return key;
}

std::shared_ptr<const Verdict> VerdictCache::find(const Verdict* chain, Members members) {
  const CacheKey shape = shape_of(chain, members);
  const std::scoped_lock lock(mutex_);
  if (const std::vector<ScalarList>* lists = scalars_.find(shape)) {
    for (const ScalarList& scalars : *lists) {
      if (const auto* verdict = verdicts_.find(with_values(shape, scalars, members)))
        return *verdict;
    }
  }
  return nullptr;
}

std::shared_ptr<const Verdict> VerdictCache::insert(const Verdict* chain, Members members,
                                                    std::span<const ir::affine::Prover> provers,
                                                    EpilogueVerdict verdict) {
  ScalarList scalars;
  for (size_t member = 0; member < members.size(); ++member) {
    provers[member].scalars_read().for_each(
        [&](ir::VarId id) { scalars.emplace_back(member, id); });
  }
  const CacheKey shape = shape_of(chain, members);
  const std::scoped_lock lock(mutex_);
  std::vector<ScalarList>* lists = scalars_.find(shape);
  if (lists == nullptr) lists = &scalars_.insert(shape, {});
  if (std::ranges::find(*lists, scalars) == lists->end()) {
    if (lists->size() == kMaxListsPerShape) lists->erase(lists->begin());
    lists->push_back(scalars);
  }
  return verdicts_.insert(with_values(shape, scalars, members),
                          std::make_shared<const Verdict>(Verdict{std::move(verdict), ++last_id_}));
}

}  // namespace sarek::jit
