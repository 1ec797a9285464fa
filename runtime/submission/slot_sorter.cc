#include "runtime/submission/slot_sorter.h"

namespace sarek::detail {
namespace {

// A temporary starts this far into a run's memory for it, so that its views keep their alignment.
int64_t padding_of(const jit::View& temporary) { return temporary.bytes.begin % 256; }

}  // namespace

SlotSorter::SlotSorter(CommandList& command_list, std::span<const AnyBuffer> slots,
                       std::span<const AnyBuffer> temporaries)
    : command_list_(command_list) {
  for (const AnyBuffer& buffer : slots)
    command_list.slots.push_back({buffer, declared_.emplace_back(Access::view(buffer)).bytes});
  command_list.declared_slots = slots.size();
  for (const AnyBuffer& buffer : temporaries) {
    command_list.temporaries.push_back(padding_of(declared_.emplace_back(Access::view(buffer))) +
                                       buffer.size_bytes());
  }
}

std::optional<SlotSorter::Place> SlotSorter::place(const AnyBuffer& buffer) {
  const jit::View view = Access::view(buffer);
  CommandList::Slot slot{buffer, view.bytes};
  for (uint32_t i = 0; i < declared_.size(); ++i) {
    const jit::View& outer = declared_[i];
    // An empty view may be one that is to grow.
    const bool starts_within = outer.bytes.contains({view.bytes.begin, view.bytes.begin + 1});
    if (outer.storage != view.storage || !(starts_within || outer.overlaps(view))) continue;
    if (!outer.bytes.contains(view.bytes)) return std::nullopt;
    if (i < command_list_.declared_slots) return Place{i, view.bytes.begin - outer.bytes.begin};
    slot = {Buffer<std::byte>(), view.bytes.shifted(padding_of(outer) - outer.bytes.begin),
            i - command_list_.declared_slots};
  }
  const auto [entry, is_new] = undeclared_.try_emplace(
      {view.storage.get(), view.bytes.begin, view.bytes.end}, command_list_.slots.size());
  if (is_new) command_list_.slots.push_back(std::move(slot));
  return Place{entry->second, 0};
}

void SlotSorter::discard(const AnyBuffer& buffer) {
  const std::optional<Place> found = place(buffer);
  if (!found || command_list_.steps.empty()) return;
  const ir::affine::Interval whole = command_list_.slots[found->slot].bytes;
  if (std::cmp_less(buffer.size_bytes(), whole.end - whole.begin)) return;
  command_list_.steps.back().discards.push_back(found->slot);
  command_list_.discarded.push_back(found->slot);
}

}  // namespace sarek::detail
