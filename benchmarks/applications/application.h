// What the driver needs of a whole application. Each is written as an ordinary user would write
// it: against the public API, with no batches, discards or temporaries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "sarek/sarek.h"

namespace sarek::applications {

// An application that is set up on a device.
class Application {
 public:
  virtual ~Application() = default;

  // One round of the main loop. It ends with a read, so its work is done when it returns.
  virtual void pass(Queue& queue) = 0;

  // Only if its recipe says that it can: prepares a recording, and makes a pass by submitting that.
  virtual void record(Queue& /*queue*/) {}
  virtual void replay(Queue& /*queue*/) {}

  // Of every byte that is a result, or that a later pass builds on.
  virtual std::uint64_t checksum(Queue& queue) const = 0;
};

// Holds the host's input, so that no timing includes making it and every set-up starts alike.
struct Recipe {
  std::string title;
  bool can_replay = false;
  std::function<std::unique_ptr<Application>(const Device&)> set_up;
};

// FNV-1a over the bytes of buffers.
class Checksum {
 public:
  template <typename T>
  void add(Queue& queue, const Buffer<T>& buffer) {
    for (const std::byte byte : queue.read(buffer.template as<std::byte>())) {
      value_ = (value_ ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001b3;
    }
  }

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace sarek::applications
