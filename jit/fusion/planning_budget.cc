#include "jit/fusion/planning_budget.h"

#include <algorithm>
#include <utility>

namespace sarek::jit {

double PlanningBudget::credit(Clock::time_point now) {
  const std::chrono::duration<double> passed = now - std::exchange(as_of_, now);
  return credit_ = std::min(kCapacity, credit_ + kShare * passed.count());
}

bool PlanningBudget::allows(double upcoming) {
  const MutexLock lock(mutex_);
  const bool is_covered = credit(Clock::now()) + kShare * upcoming > 0;
  if (!is_covered) has_refused_ = true;
  return is_covered;
}

PlanningBudget::Clock::time_point PlanningBudget::charge(Clock::time_point start) {
  const MutexLock lock(mutex_);
  const Clock::time_point now = Clock::now();
  credit_ = credit(now) - std::chrono::duration<double>(now - start).count();
  return now;
}

void PlanningBudget::refill() {
  const MutexLock lock(mutex_);
  credit_ = kCapacity;
}

uint64_t PlanningBudget::instalments() {
  if (!has_refused_.load(std::memory_order_relaxed)) return instalments_;
  const MutexLock lock(mutex_);
  if (credit(Clock::now()) >= kInstalment && has_refused_.exchange(false)) ++instalments_;
  return instalments_;
}

}  // namespace sarek::jit
