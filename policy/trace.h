// The timeline that SAREK_TRACE asks for, in Chrome's trace format, which Perfetto opens.
#pragma once

#include <chrono>
#include <string>

#include "absl/strings/string_view.h"

namespace sarek::policy {

// Whether the variable names a file that could be opened. It is read once.
bool is_tracing();

// Its lifetime becomes an event on this thread's track.
class Span {
 public:
  Span(const char* category, absl::string_view name) {
    if (is_tracing()) begin(category, name);
  }
  ~Span() {
    if (category_ != nullptr) end();
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

 private:
  void begin(const char* category, absl::string_view name);
  void end() const;

  const char* category_ = nullptr;
  std::string name_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace sarek::policy
