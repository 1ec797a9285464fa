// Hands launches to a device's stream, and keeps what they use alive until they are complete.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "jit/launch.h"

namespace sarek::detail {

// Not thread-safe.
class Issuer {
 public:
  explicit Issuer(std::unique_ptr<backends::Stream> stream) : stream_(std::move(stream)) {}

  // Compiles and allocates what is missing. On an error nothing has run.
  absl::Status issue(const jit::Launch& launch);

  absl::Status write(const jit::View& to, std::span<const std::byte> bytes);
  absl::Status read(const jit::View& from, std::span<std::byte> bytes);

  bool is_idle();
  // Waits for all that was issued, and reports a fault in it once.
  absl::Status wait();

 private:
  void keep_alive(backends::Token token, const jit::Launch& launch);

  std::unique_ptr<backends::Stream> stream_;
  backends::Token last_ = 0;
  std::deque<std::pair<backends::Token, jit::Launch>> in_flight_;
  // Reused from launch to launch.
  std::vector<std::byte> parameters_;
  std::vector<backends::Binding> bindings_;
};

}  // namespace sarek::detail
