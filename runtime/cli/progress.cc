#include "runtime/cli/progress.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sarek::cli {

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
  if (isatty(STDERR_FILENO) != 0 && absl::NullSafeStringView(std::getenv("TERM")) != "dumb")
    thread_ = std::thread([this] { show(); });
}

Progress::~Progress() {
  {
    const MutexLock lock(mutex_);
    is_over_ = true;
  }
  ended_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Progress::set(std::string activity) {
  const MutexLock lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::set(const std::string& activity, size_t done, size_t all) {
  set(absl::StrCat(activity, " ", done + 1, " of ", all));
}

// The cursor stays at the start of the line, so that other output replaces it.
void Progress::show() {
  constexpr std::chrono::milliseconds kInterval{500};
  MutexLock lock(mutex_);
  const auto is_over = [&] {
    mutex_.assert_held();
    return is_over_;
  };
  int ticks = 0;
  while (!ended_.wait_for(lock.native(), kInterval, is_over))
    std::fprintf(stderr, "\033[K%s (%d s)\r", activity_.c_str(), ++ticks / 2);
  if (ticks != 0) std::fputs("\033[K", stderr);
}

}  // namespace sarek::cli
