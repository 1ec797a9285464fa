#include "jit/kernel/lockstep_check.h"

#include "jit/kernel/launch.h"

namespace sarek::jit {

LockstepCheck::LockstepCheck(const ir::Kernel& kernel, bool applies) {
  if (applies && !exchanges_.emplace(kernel).are_possible()) exchanges_.reset();
}

bool LockstepCheck::find(const Launch& launch) const {
  const ir::WarpExchanges& exchanges = exchanges_.value();
  const ir::Geometry& geometry = launch.geometry;
  const CacheKey threads(geometry.threads.begin(), geometry.threads.end());
  CacheKey key = threads;
  if (exchanges.depends_on_grid)
    key.insert(key.end(), geometry.groups.begin(), geometry.groups.end());
  for (const ir::VarId id : exchanges.deciding_parameters) key.push_back(launch.scalars[id]);

  MutexLock lock(mutex_);
  if (const bool* known = answers_.find(key)) return *known;
  Shape shape = shapes_.find(threads) != nullptr ? *shapes_.find(threads) : Shape{};
  if (shape.searches == kSearchesPerShape) return shape.has_found_any;
  lock.unlock();
  const bool is_needed = exchanges.occur(geometry, launch.scalars);
  shape.has_found_any |= is_needed;
  // The last word is to stand for all numbers to come, so it also tries each as a small width.
  if (++shape.searches == kSearchesPerShape) {
    constexpr uint32_t kWidth = 4;
    shape.has_found_any |= exchanges.occur({{kWidth, 1, 1}, geometry.threads}, launch.scalars);
    for (const ir::VarId id : exchanges.deciding_parameters) {
      auto scalars = launch.scalars;
      scalars[id] = kWidth;
      shape.has_found_any = shape.has_found_any || exchanges.occur(geometry, scalars);
    }
  }
  lock.lock();
  shapes_.insert(threads, shape);
  return answers_.insert(key, is_needed);
}

}  // namespace sarek::jit
