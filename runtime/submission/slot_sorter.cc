#include "runtime/submission/slot_sorter.h"

namespace sarek::detail {
namespace {

// A temporary starts this far into a run's memory for it, so that its views keep their alignment.
int64_t padding_of(ir::affine::Interval temporary) { return temporary.begin % 256; }

}  // namespace

std::optional<DeclaredViews::Declared> DeclaredViews::find(const jit::View& view) const {
  const auto first = by_end_.upper_bound({view.storage.get(), view.bytes.begin});
  if (first == by_end_.end() || first->first.first != view.storage.get() ||
      first->second.bytes.begin >= std::max(view.bytes.end, view.bytes.begin + 1))
    return std::nullopt;
  return first->second;
}

SlotSorter::SlotSorter(CommandList& command_list, std::span<const AnyBuffer> slots,
                       std::span<const AnyBuffer> temporaries)
    : command_list_(command_list) {
  for (const AnyBuffer& buffer : slots) {
    declared_.add(Access::view(buffer), command_list.slots.size());
    command_list.slots.push_back({buffer, Access::bytes(buffer)});
  }
  command_list.declared_slots = slots.size();
  for (const AnyBuffer& buffer : temporaries) {
    declared_.add(Access::view(buffer), slots.size() + command_list.temporaries.size());
    command_list.temporaries.push_back(padding_of(Access::bytes(buffer)) + buffer.size_bytes());
  }
}

std::optional<SlotSorter::InSlot> SlotSorter::place(const AnyBuffer& buffer) {
  const jit::View view = Access::view(buffer);
  CommandList::Slot slot{buffer, view.bytes};
  if (const std::optional<DeclaredViews::Declared> declared = declared_.find(view)) {
    const auto [outer, number] = *declared;
    if (!outer.contains(view.bytes)) return std::nullopt;
    if (number < command_list_.declared_slots)
      return InSlot{number, view.bytes.begin - outer.begin};
    slot = {Buffer<std::byte>(), view.bytes.shifted(padding_of(outer) - outer.begin),
            number - command_list_.declared_slots};
  }
  const auto [entry, is_new] = undeclared_.try_emplace(
      {view.storage.get(), view.bytes.begin, view.bytes.end}, command_list_.slots.size());
  if (is_new) command_list_.slots.push_back(std::move(slot));
  return InSlot{entry->second, 0};
}

void SlotSorter::discard(const AnyBuffer& buffer) {
  const std::optional<InSlot> found = place(buffer);
  if (!found || command_list_.steps.empty()) return;
  const ir::affine::Interval whole = command_list_.slots[found->slot].bytes;
  if (std::cmp_less(buffer.size_bytes(), whole.end - whole.begin)) return;
  command_list_.steps.back().discards.push_back(found->slot);
}

}  // namespace sarek::detail
