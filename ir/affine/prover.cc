#include "ir/affine/prover.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "ir/affine/digit_prover.h"

namespace sarek::ir::affine {
namespace {

constexpr auto kAddresses = Slice::Goal::kGuardsAndAddresses;

}  // namespace

template <typename T, typename Question>
Answer<T> Prover::ask(Memo<T>& memo, std::span<const Target> targets, Slice::Goal goal,
                      const Question& question, int64_t variant) {
  Key key = {{nullptr, Number(variant).identity(), 0}};
  for (const Target& target : targets)
    key.emplace_back(target.access, target.origin.identity(), target.width);
  const auto [entry, is_new] = memo.try_emplace(std::move(key));
  Answer<T>& answer = entry->second;
  if (!is_new) return answer;

  const Slice slice(*kernel_, targets, goal);
  DigitProver digits;
  answer = question(digits, slice);
  if (answer.settled || !may_enumerate_) return answer;
  if (Answer<T> enumerated = question(enumerator_, slice); enumerated.value) {
    answer = std::move(enumerated);
  } else if (enumerated.settled) {
    answer.reason = std::move(enumerated.reason);
    answer.settled = true;
  } else {
    absl::StrAppend(&answer.reason, ", and ", enumerated.reason);
  }
  return answer;
}

Threads Prover::threads(const Access& access) {
  const Answer<Threads> answer =
      ask(threads_, std::array{Target{&access}}, Slice::Goal::kGuards,
          [&](Method& method, const Slice& slice) { return method.threads(slice, launch_); });
  return answer.value.value_or(Threads{{0, launch_.global_size(0)}, {}});
}

Answer<Reach> Prover::reach(const Access& access) {
  return ask(reaches_, std::array{Target{&access}}, kAddresses,
             [&](Method& method, const Slice& slice) { return method.reach(slice, launch_); });
}

Answer<Number> Prover::origin(const Access& access, int width) {
  return ask(origins_, std::array{Target{&access, 0, width}}, kAddresses,
             [&](Method& method, const Slice& slice) { return method.origin(slice, launch_); });
}

Answer<Runs> Prover::coverage(std::span<const Target> stores) {
  return ask(coverages_, stores, kAddresses,
             [&](Method& method, const Slice& slice) { return method.coverage(slice, launch_); });
}

Answer<Precedence> Prover::precedence(std::span<const Target> anchors,
                                      std::span<const Target> others) {
  std::vector<Target> targets(anchors.begin(), anchors.end());
  targets.insert(targets.end(), others.begin(), others.end());
  return ask(
      precedences_, targets, kAddresses,
      [&](Method& method, const Slice& slice) {
        return method.precedence(slice, anchors.size(), launch_);
      },
      std::ssize(anchors));
}

}  // namespace sarek::ir::affine
