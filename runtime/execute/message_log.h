// The host's side of ir/messages.h.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "sarek/buffer.h"

namespace sarek::detail {

class QueueState;

class MessageLog {
 public:
  MessageLog(bool of_failures, Buffer<std::byte> records)
      : holds_failures(of_failures), buffer(std::move(records)) {}

  static size_t bytes_for(bool of_failures);

  void add_texts(const std::vector<std::string>& texts);
  // Waits for the launches that write to it, and empties it.
  absl::StatusOr<std::string> take(QueueState& queue) const;

  const bool holds_failures;
  const Buffer<std::byte> buffer;
  std::weak_ptr<QueueState> writer;  // Of what it holds. DeviceState::logs_mutex guards it.

 private:
  std::string spell(uint64_t text, uint64_t value) const;

  mutable std::mutex mutex_;  // Guards the next.
  absl::flat_hash_map<uint64_t, std::string> texts_;
};

}  // namespace sarek::detail
