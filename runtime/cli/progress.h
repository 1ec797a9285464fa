#pragma once

#include <condition_variable>
#include <string>
#include <thread>

#include "ir/support/mutex.h"

namespace sarek::cli {

// While it lives, and once that has been a while, a terminal's standard error has a line that says
// what is going on. Elsewhere it does nothing.
class Progress {
 public:
  explicit Progress(std::string activity);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void set(std::string activity);
  // With "3 of 40" after it.
  void set(const std::string& activity, size_t done, size_t all);

 private:
  void show();

  Mutex mutex_;
  std::string activity_ ABSL_GUARDED_BY(mutex_);
  bool is_over_ ABSL_GUARDED_BY(mutex_) = false;
  std::condition_variable ended_;
  std::thread thread_;
};

// Returns what `work` does.
template <typename Work>
auto showing(std::string activity, const Work& work) {
  const Progress progress(std::move(activity));
  return work();
}

}  // namespace sarek::cli
