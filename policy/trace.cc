#include "policy/trace.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "ir/support/mutex.h"
#include "policy/environment.h"

namespace sarek::policy {
namespace {

class Timeline {
 public:
  // Null if there is none. Never destroyed: queues may still issue work while the process exits.
  static Timeline* of_process() {
    static Timeline* const timeline = []() -> Timeline* {
      const char* path = std::getenv("SAREK_TRACE");
      if (path == nullptr || *path == '\0') return nullptr;
      if (std::FILE* file = std::fopen(path, "we")) return new Timeline(file);
      warn(absl::StrCat("SAREK_TRACE: cannot write '", path, "': ", std::strerror(errno)));
      return nullptr;
    }();
    return timeline;
  }

  // The file is whole after each event, so that a crash leaves a trace of what led to it. A pipe
  // never gets the closing bracket, which the format allows.
  void add(const nlohmann::ordered_json& event, const char* before = ",\n") {
    constexpr absl::string_view kEnd = "\n]\n";
    // Names need not be UTF-8.
    const std::string text =
        before + event.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
    const MutexLock lock(mutex_);
    std::fputs(text.c_str(), file_);
    if (can_seek_) std::fputs(kEnd.data(), file_);
    std::fflush(file_);
    if (can_seek_) std::fseek(file_, -std::ssize(kEnd), SEEK_CUR);
  }

 private:
  explicit Timeline(std::FILE* file) : file_(file), can_seek_(std::fseek(file, 0, SEEK_SET) == 0) {
    add({{"ph", "M"}, {"name", "process_name"}, {"pid", getpid()}, {"args", {{"name", "sarek"}}}},
        "[");
  }

  Mutex mutex_;
  std::FILE* const file_ ABSL_GUARDED_BY(mutex_);
  const bool can_seek_;
};

}  // namespace

bool is_tracing() { return Timeline::of_process() != nullptr; }

void Span::begin(const char* category, absl::string_view name) {
  category_ = category;
  name_ = std::string(name);
  start_ = std::chrono::steady_clock::now();
}

void Span::end() const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  const Microseconds duration = std::chrono::steady_clock::now() - start_;
  Timeline::of_process()->add({{"ph", "X"},
                               {"cat", category_},
                               {"name", name_},
                               {"pid", getpid()},
                               {"tid", gettid()},
                               {"ts", Microseconds(start_.time_since_epoch()).count()},
                               {"dur", duration.count()}});
}

}  // namespace sarek::policy
