// The commands that a queue has accepted and not yet issued, oldest first.
#pragma once

#include <memory>
#include <vector>

#include "runtime/schedule/command.h"

namespace sarek::detail {

// A command stays where it is until it is removed, so a turn can work on it while others are added.
// Meanwhile the window reads only its position and its content. Once
// it has grown, it allocates nothing. Not thread-safe.
class Window {
 public:
  bool empty() const { return pending_.empty(); }
  size_t size() const { return pending_.size(); }
  const Command& operator[](size_t index) const { return *pending_[index]; }

  // Positions ascend.
  void push(Command&& command);
  // How many have a position up to this one.
  size_t count_through(uint64_t position) const;
  bool holds(uint64_t position) const;

  // Makes a command do nothing.
  void cancel(uint64_t position);

  // The first, at most `count` of them, that one plan may look at. A submission is alone.
  void list(size_t count, std::vector<Command*>& commands) const;
  // Of the first `count`.
  void remove_issued(size_t count, absl::FunctionRef<void(Command&)> on_removal);

  // The position up to which a window that is too full is to be issued. That keeps a quarter to a
  // half of `capacity`, and is chosen by content, so that a program that repeats is soon cut at the
  // same places.
  uint64_t overflow_through(size_t capacity) const;

 private:
  std::vector<std::unique_ptr<Command>> pending_;
  std::vector<std::unique_ptr<Command>> spare_;
};

}  // namespace sarek::detail
