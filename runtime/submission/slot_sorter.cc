#include "runtime/submission/slot_sorter.h"

namespace sarek::detail {
namespace {

// A temporary starts this far into a run's memory for it, so that its views keep their alignment.
int64_t padding_of(const jit::View& temporary) { return temporary.bytes.begin % 256; }

}  // namespace

SlotSorter::SlotSorter(Blueprint& blueprint, std::span<const AnyBuffer> slots,
                       std::span<const AnyBuffer> temporaries)
    : blueprint_(blueprint) {
  for (const AnyBuffer& buffer : slots)
    blueprint.slots.push_back({buffer, declared_.emplace_back(Access::view(buffer)).bytes});
  blueprint.declared_slots = slots.size();
  for (const AnyBuffer& buffer : temporaries) {
    blueprint.temporaries.push_back(padding_of(declared_.emplace_back(Access::view(buffer))) +
                                    buffer.size_bytes());
  }
}

std::optional<SlotSorter::Place> SlotSorter::place(const AnyBuffer& buffer) {
  const jit::View view = Access::view(buffer);
  Blueprint::Slot slot{buffer, view.bytes};
  for (uint32_t i = 0; i < declared_.size(); ++i) {
    const jit::View& outer = declared_[i];
    // An empty view may be one that is to grow.
    const bool starts_within = outer.bytes.contains({view.bytes.begin, view.bytes.begin + 1});
    if (outer.storage != view.storage || !(starts_within || outer.overlaps(view))) continue;
    if (!outer.bytes.contains(view.bytes)) return std::nullopt;
    if (i < blueprint_.declared_slots) return Place{i, view.bytes.begin - outer.bytes.begin};
    slot = {Buffer<std::byte>(), view.bytes.shifted(padding_of(outer) - outer.bytes.begin),
            i - blueprint_.declared_slots};
  }
  const auto [entry, is_new] = undeclared_.try_emplace(
      {view.storage.get(), view.bytes.begin, view.bytes.end}, blueprint_.slots.size());
  if (is_new) blueprint_.slots.push_back(std::move(slot));
  return Place{entry->second, 0};
}

void SlotSorter::discard(const AnyBuffer& buffer) {
  const std::optional<Place> found = place(buffer);
  if (!found || blueprint_.steps.empty()) return;
  const ir::affine::Interval whole = blueprint_.slots[found->slot].bytes;
  if (std::cmp_less(buffer.size_bytes(), whole.end - whole.begin)) return;
  blueprint_.steps.back().discards.push_back(found->slot);
  blueprint_.discarded.push_back(found->slot);
}

}  // namespace sarek::detail
