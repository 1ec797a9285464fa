#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "runtime/submission/command_list.h"

namespace sarek::detail {

// Views that do not overlap, each with a number.
class DeclaredViews {
 public:
  struct Declared {
    ir::affine::Interval bytes;
    uint32_t number;
  };

  void add(const jit::View& view, uint32_t number) {
    by_end_[{view.storage.get(), view.bytes.end}] = {view.bytes, number};
  }
  // The first that overlaps it. An empty view may be one that is to grow, so it counts as a byte.
  std::optional<Declared> find(const jit::View& view) const;

 private:
  std::map<std::pair<const jit::Storage*, int64_t>, Declared> by_end_;
};

// Gives a command list its slots and temporaries, and each recorded view its place in them.
class SlotSorter {
 public:
  struct InSlot {
    uint32_t slot;
    int64_t offset;
  };

  // The declared buffers do not overlap.
  SlotSorter(CommandList& command_list, std::span<const AnyBuffer> slots,
             std::span<const AnyBuffer> temporaries);

  // Nothing if it lies only partly within a declared buffer.
  std::optional<InSlot> place(const AnyBuffer& buffer);
  // After the last step so far. One that covers no whole slot can be left out, and is.
  void discard(const AnyBuffer& buffer);

 private:
  CommandList& command_list_;
  DeclaredViews declared_;  // The slots, and then the temporaries.
  std::map<std::tuple<const jit::Storage*, int64_t, int64_t>, uint32_t> undeclared_;
};

}  // namespace sarek::detail
