#include "runtime/schedule/dependence_graph.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace sarek::detail {

DependenceGraph::DependenceGraph(Commands commands) : stamps_(commands.size()) {
  vertices_.reserve(commands.size());
  for (const Command* given : commands) {
    Vertex& vertex = vertices_.emplace_back(
        Vertex{{given->kind, given->launch.unowned(), given->first_written}});
    vertex.first_use = uses_.size();
    for (uint32_t view = 0; view < given->launch.views.size(); ++view) {
      const auto [reads, writes] = given->direction_of(view);
      if (given->launch.views[view].storage) uses_.push_back({size() - 1, view, 0, reads, writes});
    }
    vertex.use_count = uses_.size() - vertex.first_use;
  }
  uint32_t index = 0;
  std::vector<uint32_t> last;
  number_allocations(commands, [&](uint32_t allocation) {
    if (allocation == kNone) return;
    Use& own = uses_[index];
    own.allocation = allocation;
    if (allocation == allocations_.size()) {
      allocations_.push_back({index});
      last.push_back(kNone);
    }
    allocations_[allocation].has_discard |= command(own.command).kind == Command::Kind::kDiscard;
    own.previous = std::exchange(last[allocation], index);
    if (own.previous != kNone) {
      Use& before = uses_[own.previous];
      before.next = index;
      own.previous_write = before.writes ? own.previous : before.previous_write;
    }
    ++index;
  });
  for (auto own = uses_.rbegin(); own != uses_.rend(); ++own) {
    if (const Use* next = use(own->next))
      own->next_write = next->writes ? own->next : next->next_write;
  }
  for (uint32_t barrier = size(), i = size(); i-- > 0;) {
    vertices_[i].next_barrier = barrier;
    if (command(i).is_barrier()) barrier = i;
  }
}

void DependenceGraph::number_allocations(Commands commands,
                                         absl::FunctionRef<void(uint32_t)> sink) {
  size_t views = 0;
  for (const Command* command : commands) views += command->launch.views.size();
  // An open hash table, which a short sequence has on the stack.
  absl::InlinedVector<std::pair<const jit::Storage*, uint32_t>, 512> table(
      std::bit_ceil(2 * views + 1));
  uint32_t count = 0;
  for (const Command* command : commands) {
    for (const jit::View& view : command->launch.views) {
      if (!view.storage) {
        sink(kNone);
        continue;
      }
      size_t at = std::bit_cast<uintptr_t>(view.storage.get()) * 0x9e3779b97f4a7c15 >> 32;
      for (at &= table.size() - 1;
           table[at].first != nullptr && table[at].first != view.storage.get();)
        at = (at + 1) & (table.size() - 1);
      if (table[at].first == nullptr) table[at] = {view.storage.get(), count++};
      sink(table[at].second);
    }
  }
}

bool DependenceGraph::take_values(uint32_t index, const Command& now) {
  Command& known = vertices_[index].command;
  jit::Launch& launch = known.launch;
  const size_t count = launch.views.size();
  if (known.kind != now.kind || launch.kernel != now.launch.kernel ||
      known.first_written != now.first_written || count != now.launch.views.size())
    return false;
  bool is_guarded = std::memcmp(&launch.geometry, &now.launch.geometry, sizeof(ir::Geometry)) != 0;
  if (is_guarded) launch.geometry = now.launch.geometry;
  bool has_changed = false;
  bool have_views_changed = false;
  jit::View* const views = launch.views.data();
  const jit::View* const new_views = now.launch.views.data();
  for (size_t id = 0; id < count; ++id) {
    const jit::View& view = new_views[id];
    if (views[id].storage.get() == view.storage.get() &&
        views[id].bytes.begin == view.bytes.begin && views[id].bytes.end == view.bytes.end)
      continue;
    if (!views[id].storage != !view.storage) return false;
    has_new_storage_ |= views[id].storage != view.storage;
    have_views_changed |=
        views[id].bytes.begin != view.bytes.begin || views[id].bytes.end != view.bytes.end;
    has_changed = true;
    views[id] = view.unowned();
  }
  ir::Bits* const scalars = launch.scalars.data();
  const ir::Bits* const new_scalars = now.launch.scalars.data();
  for (size_t id = 0, end = launch.scalars.size(); id < end; ++id) {
    if (scalars[id] == new_scalars[id]) continue;
    scalars[id] = new_scalars[id];
    has_changed = true;
    is_guarded |= !launch.kernel ||
                  !launch.kernel->ir.variables[id].type.is_float();  // No proof reads a float.
  }
  is_guarded |= have_views_changed;
  if (!has_changed && !is_guarded) return true;
  Stamps& stamps = stamps_[index];
  stamps.any = ++clock_;
  if (is_guarded) liveness_clock_ = stamps.guarded = clock_;
  if (have_views_changed) stamps.views = clock_;
  return true;
}

bool DependenceGraph::keeps_its_aliasing(Commands commands) {
  if (!std::exchange(has_new_storage_, false)) return true;
  bool is_same = true;
  const Use* next = uses_.data();
  number_allocations(commands, [&](uint32_t allocation) {
    if (allocation != kNone) is_same &= next++->allocation == allocation;
  });
  return is_same;
}

bool DependenceGraph::update(Commands commands) {
  if (commands.size() != size()) return false;
  for (uint32_t index = 0; index < size(); ++index) {
    if (!take_values(index, *commands[index])) return false;
  }
  return keeps_its_aliasing(commands);
}

bool DependenceGraph::update(Commands commands, std::span<const uint32_t> changed) {
  return std::ranges::all_of(
             changed, [&](uint32_t index) { return take_values(index, *commands[index]); }) &&
         keeps_its_aliasing(commands);
}

void DependenceGraph::update_allocations(uint64_t releases) {
  for (AllocationState& state : allocations_) {
    const Allocation& allocation = Allocation::of(view_of(uses_[state.first_use]));
    const bool is_released = allocation.is_released(releases);
    const bool is_exported = allocation.is_exported();
    if (state.id == allocation.id && state.is_released == is_released &&
        state.is_exported == is_exported)
      continue;
    liveness_clock_ = ++clock_;
    // A new allocation may have the place of an old one, and yet has other storage.
    for (const Use* own = use(state.first_use); own != nullptr && state.id != allocation.id;
         own = use(own->next))
      stamps_[own->command].any = clock_;
    state = {state.first_use, state.has_discard, allocation.id,
             is_released,     is_exported,       allocation.fixed_memory() != nullptr};
  }
}

const jit::ByteRange& DependenceGraph::range_of(const Use& use) const {
  const Vertex& vertex = vertices_[use.command];
  const jit::Launch& launch = vertex.command.launch;
  if (std::exchange(vertex.ranges_at, stamps_[use.command].guarded) !=
      stamps_[use.command].guarded) {
    vertex.ranges.resize(launch.views.size());
    for (size_t id = 0; id < launch.views.size(); ++id)
      vertex.ranges[id] = {launch.views[id].bytes, {}};
    if (vertex.command.kind == Command::Kind::kLaunch)
      launch.kernel->ranges.find(launch, vertex.ranges);
  }
  return vertex.ranges[use.view];
}

// Two that start at one byte nearly always meet, so that is not worth a proof.
bool DependenceGraph::overlap(const Use& a, const Use& b) const {
  const ir::affine::Interval first = view_of(a).bytes;
  const ir::affine::Interval second = view_of(b).bytes;
  return first.overlaps(second) &&
         (first.begin == second.begin || range_of(a).touched.overlaps(range_of(b).touched));
}

}  // namespace sarek::detail
