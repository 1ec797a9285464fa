#include "policy/trace.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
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
  void add(const std::string& text) {
    constexpr absl::string_view kEnd = "\n]\n";
    const std::scoped_lock lock(mutex_);
    std::fputs(text.c_str(), file_);
    if (can_seek_) std::fputs(kEnd.data(), file_);
    std::fflush(file_);
    if (can_seek_) std::fseek(file_, -std::ssize(kEnd), SEEK_CUR);
  }

 private:
  explicit Timeline(std::FILE* file) : file_(file), can_seek_(std::fseek(file, 0, SEEK_SET) == 0) {
    add(absl::StrFormat(R"([{"ph":"M","name":"process_name","pid":%d,"args":{"name":"sarek"}})",
                        getpid()));
  }

  std::FILE* const file_;
  const bool can_seek_;
  std::mutex mutex_;
};

// Names need not be UTF-8, so each byte stands for itself.
std::string escaped(absl::string_view name) {
  std::string text;
  for (const unsigned char letter : name) {
    const bool is_plain = letter >= ' ' && letter < 0x7f && letter != '"' && letter != '\\';
    text +=
        is_plain ? std::string(1, static_cast<char>(letter)) : absl::StrFormat("\\u%04x", letter);
  }
  return text;
}

}  // namespace

bool is_tracing() { return Timeline::of_process() != nullptr; }

void Span::begin(const char* category, absl::string_view name) {
  category_ = category;
  name_ = escaped(name);
  start_ = std::chrono::steady_clock::now();
}

void Span::end() const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  Timeline::of_process()->add(absl::StrFormat(
      ",\n"
      R"({"ph":"X","cat":"%s","name":"%s","pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f})",
      category_, name_, getpid(), gettid(), Microseconds(start_.time_since_epoch()).count(),
      Microseconds(std::chrono::steady_clock::now() - start_).count()));
}

}  // namespace sarek::policy
