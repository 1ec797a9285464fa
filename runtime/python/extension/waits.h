// How the extension leaves the interpreter while the library works. Nothing that the library calls
// ever takes the GIL, so its threads can neither deadlock with Python nor outlive it.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace sarek::python {

namespace nb = nanobind;

// Lets go of the GIL while it lives. A daemon thread that comes back to an interpreter that is
// ending stays in the destructor for good.
class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* thread_;
};

// Runs `work` without the GIL. If a signal's handler raises meanwhile, this throws that, and the
// work goes on alone. So it must own all that it uses, and own Python's objects only through
// hold().
void run_interruptibly(std::function<void()> work);

template <typename Work>
auto interruptibly(Work work) {
  using Result = std::invoke_result_t<Work>;
  if constexpr (std::is_void_v<Result>) {
    run_interruptibly(std::move(work));
  } else {
    const auto result = std::make_shared<std::optional<Result>>();
    run_interruptibly([result, own = std::move(work)] { result->emplace(own()); });
    return Result(std::move(**result));
  }
}

// Keeps an object alive. Any thread may drop the result, with or without the GIL; the object then
// goes at the next release_held(), which needs the GIL and follows every wait.
std::shared_ptr<void> hold(nb::handle object);
void release_held();

// Called once, on import. Python handles signals only on that thread.
void prepare_waits(unsigned long main_thread);

// How many forks lie between the import and this process.
int fork_count();

}  // namespace sarek::python
