#include "ir/affine/enumerator.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "ir/affine/slice_runner.h"

namespace sarek::ir::affine {
namespace {

// `visitor` returns the reason for a definite no, or null to go on. `result` gives the answer once
// every thread has run.
template <typename T, typename Visitor, typename Result>
Answer<T> enumerate(const Slice& slice, const Launch& launch, int64_t& budget,
                    const Visitor& visitor, const Result& result) {
  const char* refusal = nullptr;
  const bool finished = run_slice(slice, launch, budget, [&](const Visit& visit) {
    refusal = visit.offset ? visitor(visit, *visit.offset) : kIndexIsData;
    return refusal == nullptr;
  });
  if (refusal != nullptr) return Answer<T>::no(refusal);
  if (!finished) return Answer<T>::unknown("the launch is too large to enumerate");
  return result();
}

constexpr const char* kNoObjection = nullptr;
constexpr const char* kStraddles = "it straddles two elements";

// Sorts `values`, which may repeat.
Runs runs_of(std::vector<int64_t>& values) {
  std::ranges::sort(values);
  Runs runs;
  for (const int64_t value : values) {
    if (runs.empty() || runs.back().end < value) runs.push_back({value, value});
    runs.back().end = value + 1;
  }
  return runs;
}

}  // namespace

Answer<Threads> Enumerator::threads(const Slice& access, const Launch& launch) {
  Interval possible;
  std::vector<int64_t> certain;
  return enumerate<Threads>(
      access, launch, budget_,
      [&](const Visit& visit, int64_t /*offset*/) {
        possible = possible.hull({visit.global_id, visit.global_id + 1});
        if (visit.certain) certain.push_back(visit.global_id);
        return kNoObjection;
      },
      [&] {
        Threads result{{possible.begin, possible.end}, {}};
        for (const Stretch run : runs_of(certain)) {
          if (run.end - run.begin > result.certain.end - result.certain.begin) result.certain = run;
        }
        return Answer<Threads>::yes(result);
      });
}

Answer<Reach> Enumerator::reach(const Slice& access, const Launch& launch) {
  Interval possible;
  Interval certain;
  return enumerate<Reach>(
      access, launch, budget_,
      [&](const Visit& visit, int64_t offset) {
        const Interval bytes{offset, offset + access.targets[0].size()};
        possible = possible.hull(bytes);
        if (visit.certain) certain = certain.hull(bytes);
        return kNoObjection;
      },
      [&] {
        return Answer<Reach>::yes(
            {{possible.begin, possible.end}, !possible.empty() && certain == possible});
      });
}

Answer<Number> Enumerator::origin(const Slice& access, const Launch& launch) {
  std::optional<int64_t> found;
  return enumerate<Number>(
      access, launch, budget_,
      [&](const Visit& visit, int64_t offset) {
        const int64_t own = offset - visit.global_id * access.targets[0].stride();
        return std::exchange(found, own).value_or(own) == own ? kNoObjection : kNotOwnIndex;
      },
      [&] { return Answer<Number>::yes(found.value_or(0)); });
}

Answer<Runs> Enumerator::coverage(const Slice& stores, const Launch& launch) {
  std::vector<int64_t> elements;
  return enumerate<Runs>(
      stores, launch, budget_,
      [&](const Visit& visit, int64_t offset) {
        const int size = stores.targets[visit.target].stride();
        if (!visit.certain) return kGuardIsData;
        if (offset % size != 0) return kStraddles;
        elements.push_back(offset / size);
        return kNoObjection;
      },
      [&] {
        Runs runs = runs_of(elements);
        if (std::ranges::adjacent_find(elements) != elements.end()) {
          return Answer<Runs>::no(kStoredTwice);
        }
        return Answer<Runs>::yes(std::move(runs));
      });
}

Answer<Precedence> Enumerator::precedence(const Slice& accesses, size_t anchors,
                                          const Launch& launch) {
  constexpr const char* kOtherThread = "another thread touches the element";
  struct Element {
    int64_t thread;  // The first to touch it.
    bool shared = false;
    bool stored = false;
    bool anchored = false;
  };
  absl::flat_hash_map<int64_t, Element> elements;
  std::optional<int64_t> last_stored;
  Precedence result{.immediate = true};
  return enumerate<Precedence>(
      accesses, launch, budget_,
      [&](const Visit& visit, int64_t offset) {
        const Target& target = accesses.targets[visit.target];
        if (offset % target.stride() != 0) return kStraddles;
        const int64_t index = offset / target.stride();
        Element& element = elements.try_emplace(index, Element{visit.thread}).first->second;
        element.shared |= element.thread != visit.thread;
        if (element.anchored) return element.shared ? kOtherThread : "it comes after the store";
        if (std::cmp_less(visit.target, anchors)) {
          element.anchored = true;
          result.immediate &= !element.stored || last_stored == index;
          return element.shared ? kOtherThread : kNoObjection;
        }
        if (target.access->writes) {
          element.stored = true;
          last_stored = index;
          result.immediate &= visit.certain;
        }
        return kNoObjection;
      },
      [&] { return Answer<Precedence>::yes(result); });
}

}  // namespace sarek::ir::affine
