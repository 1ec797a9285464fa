#include "jit/fusion/trial.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "jit/cache/entry_format.h"

namespace sarek::jit {

auto members_of(Trial::Result& result, EntryFormat /*tag*/) {
  return std::tie(result.state, result.fused_nanoseconds, result.unfused_nanoseconds);
}

Trial::Result Trial::result() {
  const MutexLock lock(mutex_);
  const auto whole = [](double seconds) {
    return static_cast<uint64_t>(std::min(1e9 * seconds, 1e18));
  };
  return {state_, whole(best_fused_), whole(best_unfused_)};
}

std::string Trial::describe_loss() {
  const MutexLock lock(mutex_);
  return absl::StrFormat("they were timed, and are slower together: %.1f us against %.1f us",
                         1e6 * best_fused_, 1e6 * best_unfused_);
}

Trial::Round Trial::next(ir::Wide thread_count) {
  if (state_ != State::kOpen) return {state_ == State::kWon, false};
  const MutexLock lock(mutex_);
  if (++rounds_ > kMaxRounds) state_ = State::kWon;  // No evidence has come.
  // A driver may finish compiling at the first launch.
  if (rounds_ == 1) thread_count_ = thread_count;
  if (state_ != State::kOpen || rounds_ == 1 || thread_count != thread_count_ ||
      started_ == 2 * samples_)
    return {state_ != State::kLost, false};
  // A fusion may serve a few launches of unequal work in rotation, so the order changes.
  const int sample = started_++;
  return {(sample + sample / 6) % 2 == 0, true};
}

bool Trial::record(bool is_fused, double seconds) {
  const MutexLock lock(mutex_);
  double& best = is_fused ? best_fused_ : best_unfused_;
  best = std::min(best, seconds);
  if (++ended_ < 2 * samples_ || state_ != State::kOpen) return false;
  const auto [less, more] = std::minmax(best_fused_, best_unfused_);
  if (more > kClearMargin * less || samples_ == kSamplesIfClose)
    state_ = best_fused_ <= kNarrowLoss * best_unfused_ + kResolution ? State::kWon : State::kLost;
  samples_ = kSamplesIfClose;
  return state_ != State::kOpen;
}

ir::Wide thread_count_of(Members members) {
  ir::Wide count = 0;
  for (const Launch* member : members) count += member->geometry.thread_count();
  return count;
}

// What wins in the caches may lose beyond them, so sizes that differ fourfold are tried apart.
// Cases of a value that moves are not, or launch counts would move with it.
std::shared_ptr<Trial> Trials::of(std::span<const VerdictPtr> chain, Members members) {
  CacheKey key = {std::bit_width(static_cast<uint64_t>(thread_count_of(members))) / uint64_t{2}};
  for (size_t member = 0; member < members.size(); ++member) {
    const auto [x, y, z] = members[member]->geometry.threads;
    constexpr uint64_t kNoRule = 0xff;
    const uint64_t rule =
        member == 0 || chain.empty() ? kNoRule : static_cast<uint64_t>(chain[member - 1]->rule);
    key.push_back(((rule << 16 | x) << 16 | y) << 16 | z);
  }
  const size_t described = key.size();
  for (const Launch* member : members) key.push_back(member->kernel->id);
  if (const MutexLock lock(mutex_); const auto* known = trials_.find(key)) return *known;
  std::string description = absl::StrJoin(key.begin(), key.begin() + described, " ");
  for (const Launch* member : members) description += member->kernel->digest();
  std::string disk_key = engine_.key_for({"trial", description});
  const std::optional<std::string> outcome = engine_.recall(disk_key);
  const MutexLock lock(mutex_);
  std::shared_ptr<Trial>& trial = trials_[key];
  if (Trial::Result known; !trial) {
    trial = outcome && read_entry(*outcome, known) && known.state != Trial::State::kOpen
                ? std::make_shared<Trial>(std::move(disk_key), known)
                : std::make_shared<Trial>(std::move(disk_key));
  }
  return trial;
}

void Trials::record(Trial& trial, bool is_fused, double seconds) {
  if (!trial.record(is_fused, seconds)) return;
  ++decided_;
  // A profile times each launch, which weighs more on the unfused side.
  if (policy::profile_file().empty()) engine_.keep(trial.key, write_entry(trial.result()));
}

size_t Trials::members_to_fuse(std::span<const VerdictPtr> chain, Members members) {
  size_t winning = 1;
  size_t losing = members.size() + 1;
  for (size_t count = members.size(); losing - winning > 1; count = (winning + losing) / 2) {
    const Trial::State state = of(chain, members.first(count))->state();
    if (state == Trial::State::kOpen) return count;
    (state == Trial::State::kWon ? winning : losing) = count;
  }
  return winning;
}

}  // namespace sarek::jit
