#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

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

  std::mutex mutex_;  // Guards the next two.
  std::string activity_;
  bool is_over_ = false;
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
