#include "tests/doubles/grid_runner.h"

#include <ucontext.h>

#include <deque>
#include <memory>
#include <vector>

namespace sarek::doubles {
namespace {

constexpr size_t kStackBytes = 128 << 10;

struct Fiber {
  ucontext_t context;
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  shim::Index id;
  bool has_ended;
};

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
  fiber.has_ended = false;
  getcontext(&fiber.context);
  fiber.context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
  fiber.context.uc_link = &running.scheduler;
  makecontext(
      &fiber.context,
      [] {
        running.kernel->run(running.arguments);
        running.fiber->has_ended = true;
      },
      0);
}

// As on the hardware, a thread that has ended no longer holds up a barrier.
void run_in_turns(shim::Index threads) {
  static std::deque<Fiber> fibers;
  std::vector<Fiber*> waiting;
  for_each_index(threads, [&](shim::Index id) {
    if (waiting.size() == fibers.size()) fibers.emplace_back();
    start_fiber(*waiting.emplace_back(&fibers[waiting.size()]), id);
  });
  while (!waiting.empty()) {
    std::erase_if(waiting, [](Fiber* fiber) {
      running.fiber = fiber;
      running.kernel->current->thread = fiber->id;
      swapcontext(&running.scheduler, &fiber->context);
      return fiber->has_ended;
    });
  }
}

}  // namespace

void run_grid(const shim::Kernel& kernel, shim::Index groups, shim::Index threads,
              const char* arguments) {
  running.kernel = &kernel;
  running.arguments = arguments;
  *kernel.current = {
      {}, {}, threads, groups, [] { swapcontext(&running.fiber->context, &running.scheduler); }};
  for_each_index(groups, [&](shim::Index group) {
    kernel.current->group = group;
    if (kernel.has_barriers) return run_in_turns(threads);
    for_each_index(threads, [&](shim::Index id) {
      kernel.current->thread = id;
      kernel.run(arguments);
    });
  });
}

}  // namespace sarek::doubles
