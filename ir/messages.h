// How printf and assert reach the host. A kernel appends records to a buffer, with ordinary
// statements, so every device can do it and the provers see the dependence.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace sarek::ir {

// A piece of a format with at most one conversion, and the value for that. The conversion has no
// length: the value has 64 bits, except that `h` marks a float.
struct MessageRecord {
  uint64_t text;  // Its message_id().
  uint64_t value;
};

// In place of a text, these say that the value belongs to the next conversion: it is the number for
// one of its asterisks, or up to 8 more bytes of its string.
inline constexpr uint64_t kMessageOfNumber = 1;
inline constexpr uint64_t kMessageOfBytes = 2;

// The records start at 1. The first word counts them, and those that found no room.
constexpr uint32_t message_capacity(bool are_failures) { return are_failures ? 1 << 4 : 1 << 16; }

// FNV-1a. It is part of IR text, so it never changes.
constexpr uint64_t message_id(absl::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash;
}

}  // namespace sarek::ir
