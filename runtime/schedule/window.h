// The launches and discards that a queue has accepted and not yet issued.
#pragma once

#include <variant>

#include "jit/kernel/launch.h"
#include "runtime/schedule/ring.h"

namespace sarek::detail {

class Window {
 public:
  // With no view, it only keeps a place.
  struct Discard {
    jit::View view;
  };
  using Step = std::variant<jit::Launch, Discard>;
  using Launches = absl::InlinedVector<const jit::Launch*, 40>;

  bool empty() const { return steps_.empty(); }
  size_t size() const { return steps_.size(); }

  // Steps are numbered from 1. These are the last that was added, and the last that has left.
  uint64_t last_position() const { return removed_ + steps_.size(); }
  uint64_t removed_position() const { return removed_; }

  void push(jit::Launch&& launch) { steps_.push_back().emplace<jit::Launch>(std::move(launch)); }
  void push(Discard discard);
  // For a step that went straight to the device.
  void keep_place();

  // The first launches, at most `count` of them. They stay where they are until they are removed.
  Launches first_launches(size_t count) const;

  // `places` has a bit for each of the first launches that is in a group.

  // Removes the group, and the discards that no launch is left in front of.
  void remove_launches(uint64_t places);

  // Whether nothing after the group can see what its member number `member`, which is `writer`,
  // stores through a parameter.
  bool is_dead(const jit::Launch& writer, ir::VarId parameter, size_t member,
               uint64_t places) const;

 private:
  Ring<Step> steps_;  // Never starts with a discard.
  uint64_t removed_ = 0;
  size_t discards_ = 0;
};

}  // namespace sarek::detail
