#include "tests/doubles/grid_runner.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "tests/doubles/violation.h"

namespace sarek::doubles {
namespace {

constexpr size_t kStackBytes = 128 << 10;

struct Fiber {
  ucontext_t context;
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  shim::Index id;
  enum class State : uint8_t { kReady, kAtBarrier, kInWarp, kEnded } state;
  // Of the meeting in its warp.
  unsigned mask;
  int line;
  unsigned value;
  std::array<unsigned, 32> values;
};
using State = Fiber::State;

struct {
  ucontext_t scheduler;
  Fiber* fiber;
  const shim::Kernel* kernel;
  const char* arguments;
} running;

template <typename Function>
void for_each_index(shim::Index size, const Function& function) {
  for (unsigned z = 0; z < size.z; ++z) {
    for (unsigned y = 0; y < size.y; ++y) {
      for (unsigned x = 0; x < size.x; ++x) function(shim::Index{x, y, z});
    }
  }
}

void start_fiber(Fiber& fiber, shim::Index id) {
  fiber.id = id;
  fiber.state = State::kReady;
  getcontext(&fiber.context);
  fiber.context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
  fiber.context.uc_link = &running.scheduler;
  makecontext(
      &fiber.context,
      [] {
        running.kernel->run(running.arguments);
        running.fiber->state = State::kEnded;
      },
      0);
}

void wait_in(State state) {
  running.fiber->state = state;
  swapcontext(&running.fiber->context, &running.scheduler);
}

unsigned meet(unsigned mask, int line, unsigned value, unsigned* values) {
  Fiber& fiber = *running.fiber;
  fiber.mask = mask;
  fiber.line = line;
  fiber.value = value;
  wait_in(State::kInWarp);
  std::ranges::copy(fiber.values, values);
  return fiber.mask;
}

// Lets one meeting go on, if any can.
bool release_lanes(std::span<Fiber* const> warp) {
  const auto lanes_that = [&](const auto& holds) {
    unsigned lanes = 0;
    for (size_t lane = 0; lane < warp.size(); ++lane) lanes |= unsigned{holds(*warp[lane])} << lane;
    return lanes;
  };
  const auto waiting_with = [&](unsigned mask) {
    return lanes_that([&](const Fiber& f) { return f.state == State::kInWarp && f.mask == mask; });
  };
  const unsigned alive = lanes_that([](const Fiber& f) { return f.state != State::kEnded; });
  unsigned met = 0;
  int first_line = INT_MAX;
  for (const Fiber* fiber : warp) {
    if (fiber->state != State::kInWarp) continue;
    if (fiber->mask == 0) first_line = std::min(first_line, fiber->line);
    if (fiber->mask != 0 && waiting_with(fiber->mask) == (fiber->mask & alive))
      met = fiber->mask & alive;
  }
  if (met == 0)
    met = waiting_with(0) & lanes_that([&](const Fiber& f) { return f.line == first_line; });
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    if ((met >> lane & 1) == 0) continue;
    warp[lane]->state = State::kReady;
    warp[lane]->mask = met;
    std::ranges::transform(warp, warp[lane]->values.begin(), &Fiber::value);
  }
  return met != 0;
}

// As on the hardware, a thread that has ended no longer holds up a barrier or its warp.
void run_in_turns(shim::Index threads) {
  static std::deque<Fiber> fibers;
  std::vector<Fiber*> group;
  for_each_index(threads, [&](shim::Index id) {
    if (group.size() == fibers.size()) fibers.emplace_back();
    start_fiber(*group.emplace_back(&fibers[group.size()]), id);
  });
  for (bool goes_on = true; std::exchange(goes_on, false);) {
    for (size_t first = 0; first < group.size(); first += 32) {
      const auto warp = std::span(group).subspan(first, std::min<size_t>(32, group.size() - first));
      do {
        for (Fiber* fiber : warp) {
          if (fiber->state != State::kReady) continue;
          running.fiber = fiber;
          running.kernel->current->thread = fiber->id;
          swapcontext(&running.scheduler, &fiber->context);
        }
      } while (release_lanes(warp));
    }
    for (Fiber* fiber : group) {
      require(fiber->state != State::kInWarp, "the lanes of a warp wait for each other for ever");
      if (fiber->state == State::kEnded) continue;
      fiber->state = State::kReady;
      goes_on = true;
    }
  }
}

}  // namespace

void run_grid(const shim::Kernel& kernel, shim::Index groups, shim::Index threads,
              const char* arguments) {
  running.kernel = &kernel;
  running.arguments = arguments;
  *kernel.current = {{}, {}, threads, groups, [] { wait_in(State::kAtBarrier); }, meet};
  for_each_index(groups, [&](shim::Index group) {
    kernel.current->group = group;
    if (kernel.waits) return run_in_turns(threads);
    for_each_index(threads, [&](shim::Index id) {
      kernel.current->thread = id;
      kernel.run(arguments);
    });
  });
}

}  // namespace sarek::doubles
