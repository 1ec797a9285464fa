// Calls the program's callbacks once their work is done, without having that issued any sooner.
#pragma once

#include <functional>
#include <memory>

#include "sarek/queue.h"

namespace sarek::opencl {

// For the events of one queue, which it takes in their order on a thread of its own. It may be
// destroyed at any time, also by a callback, and those that are left are still called. None starts
// once the process is exiting, except on demand. Thread-safe.
class Watcher {
 public:
  // Is told why the work failed, or else gets null.
  using Callback = std::function<void(const Error*)>;

  // While one lives, a thread waits for what only a callback may bring about.
  struct Demand {
    Demand();
    ~Demand();
    Demand(const Demand&) = delete;
    Demand& operator=(const Demand&) = delete;
  };

  Watcher();

  void add(sarek::Event event, Callback callback);

 private:
  struct State;

  static void run(const std::shared_ptr<State>& state);

  std::shared_ptr<State> state_;
};

}  // namespace sarek::opencl
