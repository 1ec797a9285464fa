#include "runtime/submission/bound_commands.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

namespace sarek::detail {
namespace {

template <typename T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

// A block is a few words, for which a call to memcmp costs more than the work.
bool are_equal(const std::byte* a, const std::byte* b, size_t size) {
  uint64_t difference = 0;
  for (size_t at = 0; at < size; at += 8)
    difference |= load<uint64_t>(a + at) ^ load<uint64_t>(b + at);
  return difference == 0;
}

ir::Bits load_number(const std::byte* bytes, ir::Type type) {
  switch (type.size()) {
    case 1:
      return type.is_bool() ? load<uint8_t>(bytes) != 0 : ir::wrap(type, load<uint8_t>(bytes));
    case 2: return ir::wrap(type, load<uint16_t>(bytes));
    case 4: return ir::wrap(type, load<uint32_t>(bytes));
    default: return load<uint64_t>(bytes);
  }
}

}  // namespace

BoundCommands::BoundCommands(const CommandList& recorded)
    : command_list(recorded),
      bound_(recorded.declared_slots),
      steps_(recorded.steps.size()),
      decoded_(recorded.bytes.size()) {
  std::vector<std::shared_ptr<jit::Storage>> temporaries;
  temporaries.reserve(command_list.temporaries.size());
  for (const uint64_t bytes : command_list.temporaries)
    temporaries.push_back(std::make_shared<Allocation>(command_list.device->engine, bytes));
  slots_.reserve(command_list.slots.size());
  for (const CommandList::Slot& slot : command_list.slots) {
    slots_.push_back(slot.temporary ? jit::View{temporaries[*slot.temporary], slot.bytes}
                                    : Access::view(slot.buffer));
  }
  for (size_t block = 0; block < steps_.size(); ++block) {
    const BlockLayout& layout = *command_list.steps[block].layout;
    jit::Launch& launch = steps_[block].launch;
    launch.kernel = layout.kernel;
    launch.scalars.resize(layout.parameters.size());
    launch.views.resize(layout.parameters.size());
  }
}

void BoundCommands::let_go() { std::fill_n(slots_.begin(), bound_.size(), jit::View()); }

void BoundCommands::bind(std::span<const Binding> bindings) {
  let_go();
  for (const Binding& binding : bindings) {
    const auto [id, buffer] = Access::parts(binding);
    if (id.submission != command_list.id)
      fail(ErrorCode::kInvalidArgument, "cannot submit: a slot belongs to another submission");
    if (slots_[id.index].storage)
      fail(ErrorCode::kInvalidArgument, "cannot submit: slot ", id.index, " is bound twice");
    slots_[id.index] = view_for("submit", *buffer, *command_list.device);
  }
  for (size_t index = 0; index < bound_.size(); ++index) {
    jit::View& view = slots_[index];
    if (!view.storage) view = Access::view(command_list.slots[index].buffer);
    const Identity now{Allocation::of(view).id, view.bytes};
    const Identity before = std::exchange(bound_[index], now);
    if (before.allocation == now.allocation && before.bytes.begin == now.bytes.begin &&
        before.bytes.end == now.bytes.end)
      continue;
    for (const uint32_t block : command_list.slots[index].users) steps_[block].is_stale = true;
    has_stale_steps_ = aliasing_is_stale_ = true;
  }
}

void BoundCommands::update(const std::byte* bytes, std::span<const Binding> bindings) {
  bind(bindings);
  const size_t exported = std::ranges::count_if(command_list.discarded, [&](uint32_t slot) {
    return Allocation::of(slots_[slot]).is_exported();
  });
  if (std::exchange(exported_, exported) != exported || aliasing_is_stale_) describe_aliasing();

  if (!has_stale_steps_ && std::ranges::equal(decoded_, std::span(bytes, decoded_.size()))) return;
  has_stale_steps_ = true;
  ++clock_;
  for (size_t block = 0; block < steps_.size(); ++block) {
    const BlockLayout& layout = *command_list.steps[block].layout;
    const size_t first = layout.start - BlockLayout::kGeometryBytes;
    const size_t size = BlockLayout::kGeometryBytes + layout.padded_bytes();
    Step& step = steps_[block];
    if (!step.is_stale && are_equal(&decoded_[first], bytes + first, size)) continue;
    const bool from_scratch = std::exchange(step.is_stale, true);
    step.changed_at = clock_;
    if (const absl::Status status = decode(block, bytes + layout.start, from_scratch); !status.ok())
      fail(ErrorCode::kInvalidArgument, "cannot submit ", layout.describe(), ": ",
           status.message());
    std::memcpy(&decoded_[first], bytes + first, size);
    step.is_stale = false;
  }
  has_stale_steps_ = false;
}

absl::Status BoundCommands::decode_view(size_t block, size_t id, int64_t offset,
                                        jit::View& view) const {
  const CommandList::Step& step = command_list.steps[block];
  const jit::View& whole = slots_[step.uses[id].slot];
  const int64_t size = whole.bytes.end - whole.bytes.begin;
  const int alignment = step.layout->details[id].alignment;
  const auto refuse = [&](const auto&... pieces) {
    return absl::InvalidArgumentError(absl::StrCat("'", step.layout->parameters[id].name,
                                                   "' starts at byte ", offset, pieces...));
  };
  if (offset < 0 || offset > size) return refuse(", outside its buffer of ", size, " bytes");
  if (((whole.bytes.begin + offset) & (alignment - 1)) != 0)
    return refuse(" of its buffer, which is not aligned to ", alignment, " bytes");
  view = whole.unowned();
  view.bytes.begin += offset;
  return absl::OkStatus();
}

absl::Status BoundCommands::decode(size_t block, const std::byte* parameters, bool from_scratch) {
  const CommandList::Step& recorded = command_list.steps[block];
  const BlockLayout& layout = *recorded.layout;
  Step& step = steps_[block];
  jit::Launch& launch = step.launch;
  from_scratch |= layout.kind != BlockKind::kLaunch;  // A count is part of a transfer's views.
  for (size_t id = 0; id < layout.parameters.size(); ++id) {
    const Parameter& parameter = layout.parameters[id];
    const ir::Bits value = load_number(parameters + parameter.offset, layout.details[id].type);
    if (parameter.kind != Parameter::Kind::kBufferRef) {
      launch.scalars[id] = value;
    } else if (recorded.uses[id].slot != CommandList::kNoSlot &&
               (from_scratch ||
                value != load<ir::Bits>(&decoded_[layout.start + parameter.offset]))) {
      step.views_changed_at = clock_;
      absl::Status status = decode_view(block, id, static_cast<int64_t>(value), launch.views[id]);
      if (!status.ok()) return status;
    }
  }
  if (layout.kind == BlockKind::kExternal) return absl::OkStatus();
  if (layout.kind != BlockKind::kLaunch) return decode_transfer(block);

  const auto geometry = load<ir::Geometry>(parameters - BlockLayout::kGeometryBytes);
  if (step.kernel == nullptr || geometry != launch.geometry) {
    const auto dim3 = [](const ir::Extents& along) { return Dim3(along[0], along[1], along[2]); };
    const absl::StatusOr<ir::Geometry> checked = check_geometry(
        {dim3(geometry.groups), dim3(geometry.threads), geometry.shared_bytes}, *layout.kernel);
    if (!checked.ok()) return checked.status();
    launch.geometry = geometry;
    step.kernel = geometry.thread_count() != 0 ? layout.kernel.get() : nullptr;
  }
  return step.kernel != nullptr ? layout.kernel->bounds.check(launch) : absl::OkStatus();
}

absl::Status BoundCommands::decode_transfer(size_t block) {
  const BlockLayout& layout = *command_list.steps[block].layout;
  Step& step = steps_[block];
  const uint64_t count = step.launch.scalars[kTransferCount];
  const size_t element = layout.details[kTransferDestination].element_bytes;
  for (const size_t id : {kTransferSource, kTransferDestination}) {
    jit::View& view = step.launch.views[id];
    if (!view.storage) continue;
    const uint64_t room = (view.bytes.end - view.bytes.begin) / element;
    if (count > room) {
      return absl::InvalidArgumentError(absl::StrCat("its count is ", static_cast<int64_t>(count),
                                                     ", but '", layout.parameters[id].name,
                                                     "' has only ", room, " elements"));
    }
    view.bytes.end = view.bytes.begin + static_cast<int64_t>(count * element);
  }
  const jit::View& from = step.launch.views[kTransferSource];
  const jit::View& to = step.launch.views[kTransferDestination];
  if (from.overlaps(to)) return absl::InvalidArgumentError("it copies between overlapping views");
  step.kernel = nullptr;
  if (count == 0) return absl::OkStatus();
  const jit::TransferKernels& transfers = command_list.device->transfers;
  step.launch =
      layout.kind == BlockKind::kFill
          ? transfers.fill(to, step.launch.scalars[kTransferSource], static_cast<int>(element))
          : transfers.copy(from, to, element);
  step.kernel = step.launch.kernel.get();
  return absl::OkStatus();
}

bool BoundCommands::holds(const Repeat& repeat) const {
  const Step& later = steps_[repeat.later];
  return later.kernel != nullptr &&
         later.kernel->repeats.overwrites(later.launch, steps_[repeat.earlier].launch,
                                          repeat.parameter);
}

// Whole slots are compared, so that no offset or count can bring in a reader.
bool BoundCommands::is_dead(size_t block, ir::VarId parameter, std::span<const uint32_t> group,
                            std::vector<Repeat>& repeats) const {
  const uint32_t slot = command_list.steps[block].uses[parameter].slot;
  if (slot == CommandList::kNoSlot || command_list.discarded.empty()) return false;
  const jit::View& view = slots_[slot];
  if (Allocation::of(view).is_exported()) return false;
  const auto reads = [&](const CommandList::Use& use) {
    // An empty view does not overlap itself, but the plan will serve a larger one.
    return use.reads && (use.slot == slot || slots_[use.slot].overlaps(view));
  };
  const auto covers = [&](uint32_t discarded) {
    return slots_[discarded].storage == view.storage &&
           slots_[discarded].bytes.contains(view.bytes);
  };
  // Only for those slots does aliasing() tell when a handle goes out.
  const bool may_be_repeated = std::ranges::count(command_list.discarded, slot) != 0;
  std::optional<Repeat> repeat;
  for (size_t later = block; later < steps_.size(); ++later) {
    const CommandList::Step& step = command_list.steps[later];
    if (std::ranges::count(group, later) == 0) {
      if (std::ranges::any_of(step.uses, reads)) break;
      if (may_be_repeated && !repeat && holds({block, later, parameter}))
        repeat = {block, later, parameter};
    }
    if (std::ranges::any_of(step.discards, covers)) return true;
  }
  if (repeat) repeats.push_back(*repeat);
  return repeat.has_value();
}

void BoundCommands::describe_aliasing() {
  aliasing_is_stale_ = false;
  aliasing_.clear();
  if (command_list.discarded.empty()) return;
  for (const uint32_t slot : command_list.discarded) {
    if (Allocation::of(slots_[slot]).is_exported()) aliasing_.push_back(uint64_t{slot} << 3);
  }
  for (uint64_t bound = 0; bound < bound_.size(); ++bound) {
    const jit::View& view = slots_[bound];
    for (uint64_t other = bound + 1; other < slots_.size(); ++other) {
      if (view.storage != slots_[other].storage) continue;
      const ir::affine::Interval bytes = slots_[other].bytes;
      const uint64_t relation = (view.bytes.overlaps(bytes) ? 1 : 0) |
                                (view.bytes.contains(bytes) ? 2 : 0) |
                                (bytes.contains(view.bytes) ? 4 : 0);
      if (relation != 0) aliasing_.push_back(bound << 36 | other << 3 | relation);
    }
  }
}

}  // namespace sarek::detail
