#include "jit/fusion/budget.h"

#include <algorithm>

namespace sarek::jit {
namespace {

// All in seconds.
constexpr double kHorizon = 120;
constexpr double kQuickProof = 2e-3;
constexpr double kCompilation = 20e-3;
constexpr double kCompilationPerStatement = 0.1e-3;

double launch_cost(const Launch& launch) {
  return launch.kernel->engine->info().has_driver ? 3e-6 : 0.2e-6;
}

// Without loops, a thread moves a few elements through each pointer.
double transfer_time(const Launch& launch, ir::affine::Interval bytes) {
  constexpr double kBytesPerThread = 16;
  const auto all = static_cast<double>(bytes.end - bytes.begin);
  const double moved =
      launch.kernel->features.loop
          ? all
          : std::min(all, kBytesPerThread * static_cast<double>(launch.geometry.thread_count()));
  return moved / (launch.kernel->engine->info().is_gpu ? 300e9 : 10e9);
}

CacheKey last_pair(Members members) {
  return {members[members.size() - 2]->kernel->id, members.back()->kernel->id};
}

}  // namespace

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

Worker::Priority Budget::for_proof(Members members, double share) {
  const MutexLock lock(mutex_);
  const double* spent = spent_.find(last_pair(members));
  return {(spent != nullptr ? *spent : 0) + kQuickProof <= share * kHorizon, share};
}

void Budget::charge_proof(Members members, double seconds) {
  const MutexLock lock(mutex_);
  spent_[last_pair(members)] += seconds;
}

Worker::Priority Budget::for_compilation(Members members, double share) {
  double cost = kCompilation;
  for (const Launch* member : members)
    cost += kCompilationPerStatement * static_cast<double>(member->kernel->statement_count);
  return {cost <= share * kHorizon, share};
}

}  // namespace sarek::jit
