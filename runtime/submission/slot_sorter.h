#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "runtime/submission/command_list.h"

namespace sarek::detail {

// Gives a command list its slots and temporaries, and each recorded view its place in them.
class SlotSorter {
 public:
  struct Place {
    uint32_t slot;
    int64_t offset;
  };

  // The declared buffers do not overlap.
  SlotSorter(CommandList& command_list, std::span<const AnyBuffer> slots,
             std::span<const AnyBuffer> temporaries);

  // Nothing if it lies only partly within a declared buffer.
  std::optional<Place> place(const AnyBuffer& buffer);
  // After the last step so far. One that covers no whole slot can be left out, and is.
  void discard(const AnyBuffer& buffer);

 private:
  CommandList& command_list_;
  std::vector<jit::View> declared_;  // The slots, and then the temporaries.
  std::map<std::tuple<const jit::Storage*, int64_t, int64_t>, uint32_t> undeclared_;
};

}  // namespace sarek::detail
