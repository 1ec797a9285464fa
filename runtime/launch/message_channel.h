// The host's side of ir/messages.h. A channel knows the texts. Each queue has records of its own
// for it, so a failure is that queue's.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/messages.h"
#include "ir/support/mutex.h"

namespace sarek::detail {

// Thread-safe.
class MessageChannel {
 public:
  explicit MessageChannel(bool of_failures) : holds_failures(of_failures) {}

  void add_texts(const std::vector<std::string>& texts);
  std::string spell(std::span<const ir::MessageRecord> records) const;

  const bool holds_failures;

 private:
  // What the records before a conversion have said of it.
  struct Extras {
    std::vector<int> numbers;
    std::string string;
  };

  std::string spell(uint64_t text, uint64_t value, const Extras& extras) const;

  mutable Mutex mutex_;
  absl::flat_hash_map<uint64_t, std::string> texts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sarek::detail
