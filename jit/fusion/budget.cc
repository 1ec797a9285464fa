#include "jit/fusion/budget.h"

#include <algorithm>
#include <utility>

namespace sarek::jit {
namespace {

// All in seconds.
constexpr double kHorizon = 60;
constexpr double kProof = 2e-3;
constexpr double kProofPerStatement = 0.01e-3;
constexpr double kProofsOfAPair = 0.5;
constexpr double kShareOfAPair = 0.002;  // Of the time since the device was opened, beyond that.
constexpr double kMoment = 0.25;
constexpr double kShortRun = 10;
constexpr double kCompilation = 20e-3;
constexpr double kCompilationPerStatement = 0.2e-3;

constexpr size_t kLongGroup = 8;

double launch_cost(const Launch& launch) {
  return launch.kernel->engine->info().has_driver ? 3e-6 : 0.2e-6;
}

double transfer_time(const Launch& launch, ir::affine::Interval bytes) {
  return estimate_moved_bytes(launch, bytes) /
         (launch.kernel->engine->info().is_gpu ? 300e9 : 10e9);
}

double statements_of(Members members) {
  size_t count = 0;
  for (const Launch* member : members) count += member->kernel->statement_count;
  return static_cast<double>(count);
}

double proof_time(Members members) { return kProof + kProofPerStatement * statements_of(members); }

double compilation_time(Members members) {
  return kCompilation + kCompilationPerStatement * statements_of(members);
}

CacheKey last_pair(Members members) {
  return {members[members.size() - 2]->kernel->id, members.back()->kernel->id};
}

}  // namespace

// Without loops, a thread moves a few elements through each pointer.
double estimate_moved_bytes(const Launch& launch, ir::affine::Interval view) {
  constexpr double kBytesPerThread = 16;
  const auto all = static_cast<double>(view.end - view.begin);
  return launch.kernel->features.loop
             ? all
             : std::min(all, kBytesPerThread * static_cast<double>(launch.geometry.thread_count()));
}

double estimate_time(const Launch& launch) {
  double seconds = launch_cost(launch);
  for (const View& view : launch.views) seconds += transfer_time(launch, view.bytes);
  return seconds;
}

// A load goes, and perhaps the store before it.
double estimate_gain(Members members) {
  const Launch& next = *members.back();
  double seconds = launch_cost(next);
  for (const View& view : next.views) {
    const auto shares_it = [&](const Launch* member) {
      return std::ranges::any_of(member->views,
                                 [&](const View& other) { return view.overlaps(other); });
    };
    if (std::ranges::any_of(members.first(members.size() - 1), shares_it))
      seconds += 2 * transfer_time(next, view.bytes);
  }
  return seconds;
}

Worker::Priority Budget::for_proof(Members members, double share, bool is_for_moving_values,
                                   bool are_others_from_disk) {
  const std::chrono::duration<double> age = std::chrono::steady_clock::now() - opened_;
  // Otherwise each short run would spend its time on the same proofs, for one more member.
  if (are_others_from_disk && members.size() > kLongGroup && age.count() < kShortRun)
    return {false, share};
  // No cache can hold all of those, so a program that is over in a moment would always pay.
  if (is_for_moving_values && age.count() < kMoment) return {false, share};
  const MutexLock lock(mutex_);
  const double spent = spent_[last_pair(members)];
  return {(is_for_moving_values ? spent : 0) + proof_time(members) <= share * kHorizon &&
              spent <= kProofsOfAPair + kShareOfAPair * age.count(),
          share};
}

void Budget::charge_proof(Members members, double seconds) {
  const MutexLock lock(mutex_);
  spent_[last_pair(members)] += std::max(seconds, kProof);
}

Worker::Priority Budget::for_compilation(const CacheKey& key, Members members, double share) {
  if (compilation_time(members) > share * kHorizon) return {false, share};
  const MutexLock lock(mutex_);
  if (std::exchange(has_come_up_[key], true)) return {true, share};
  ++first_sightings_;
  return {false, 0};
}

// At worst every link loses, and each takes a compilation to show.
bool Budget::affords_search(Members members, double share) {
  return static_cast<double>(members.size() - 1) * compilation_time(members) <= share * kHorizon;
}

}  // namespace sarek::jit
