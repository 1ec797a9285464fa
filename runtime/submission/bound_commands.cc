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
    : list(recorded), bound_(recorded.declared_slots), decoded_(recorded.bytes.size()) {
  std::vector<std::shared_ptr<jit::Storage>> temporaries;
  temporaries.reserve(list.temporaries.size());
  for (const uint64_t bytes : list.temporaries)
    temporaries.push_back(std::make_shared<Allocation>(list.device->engine, bytes));
  slots_.reserve(list.slots.size());
  for (const CommandList::Slot& slot : list.slots) {
    slots_.push_back(slot.temporary ? jit::View{temporaries[*slot.temporary], slot.bytes}
                                    : Access::view(slot.buffer));
  }
  commands_.reserve(list.steps.size() + list.temporaries.size());
  for (const CommandList::Step& step : list.steps) {
    const BlockLayout& layout = *step.layout;
    if (!step.logs.empty()) logging_blocks_.push_back(blocks_.size());
    blocks_.push_back({static_cast<uint32_t>(commands_.size())});
    Command& command = commands_.emplace_back(Command{
        layout.kind == BlockKind::kExternal ? Command::Kind::kBarrier : Command::Kind::kNothing});
    command.launch.kernel = layout.kernel;
    command.launch.scalars.resize(layout.parameters.size());
    command.launch.views.resize(layout.parameters.size());
    command.first_written = step.declared.reads.size();
    for (const uint32_t slot : step.discards) {
      if (slot < bound_.size()) bound_discards_.emplace_back(commands_.size(), slot);
      commands_.emplace_back(Command{Command::Kind::kDiscard}).launch.views = {
          slots_[slot].unowned()};
    }
  }
  for (Command& command : commands_) pointers_.push_back(&command);
  changed.reserve(commands_.size());
}

void BoundCommands::let_go() { std::fill_n(slots_.begin(), bound_.size(), jit::View()); }

absl::Status BoundCommands::bind(std::span<const Binding> bindings) {
  let_go();
  for (const Binding& binding : bindings) {
    const auto [id, buffer] = Access::parts(binding);
    absl::Status status =
        id.submission != list.id
            ? absl::InvalidArgumentError("a slot belongs to another submission")
        : slots_[id.index].storage
            ? absl::InvalidArgumentError(absl::StrCat("slot ", id.index, " is bound twice"))
            : check_owner(*buffer, *list.device->engine);
    if (!status.ok())
      return absl::InvalidArgumentError(absl::StrCat("cannot submit: ", status.message()));
    slots_[id.index] = Access::view(*buffer);
  }
  for (size_t index = 0; index < bound_.size(); ++index) {
    jit::View& view = slots_[index];
    if (!view.storage) view = Access::view(list.slots[index].buffer);
    const Identity now{Allocation::of(view).id, view.bytes};
    const Identity before = std::exchange(bound_[index], now);
    if (before.allocation == now.allocation && before.bytes.begin == now.bytes.begin &&
        before.bytes.end == now.bytes.end)
      continue;
    for (const uint32_t block : list.slots[index].users) blocks_[block].is_stale = true;
    has_stale_blocks_ = is_rebound = true;
  }
  for (const auto& [command, slot] : bound_discards_)
    commands_[command].launch.views.front() = slots_[slot].unowned();
  return absl::OkStatus();
}

// They belong to the queue, which the caller keeps.
void BoundCommands::bind_logs(QueueState& queue) {
  for (const uint32_t block : logging_blocks_) {
    for (const auto& [id, channel] : list.steps[block].logs) {
      jit::View& view = commands_[index_of(block)].launch.views[id];
      const jit::View records = queue.log_of(channel);
      is_rebound |= view.storage != records.storage;
      view = records.unowned();
    }
  }
}

absl::Status BoundCommands::update(const std::byte* bytes, std::span<const Binding> bindings,
                                   QueueState& queue) {
  if (absl::Status status = bind(bindings); !status.ok()) return status;
  bind_logs(queue);
  if (!has_stale_blocks_ && std::ranges::equal(decoded_, std::span(bytes, decoded_.size())))
    return absl::OkStatus();
  has_stale_blocks_ = true;
  // What a failed submit has left there would pile up.
  if (!changed.empty()) is_rebound = true;
  changed.clear();
  for (size_t block = 0; block < blocks_.size(); ++block) {
    const BlockLayout& layout = *list.steps[block].layout;
    const size_t first = layout.start - BlockLayout::kGeometryBytes;
    const size_t size = BlockLayout::kGeometryBytes + layout.padded_bytes();
    BlockState& state = blocks_[block];
    if (!state.is_stale && are_equal(&decoded_[first], bytes + first, size)) continue;
    const bool from_scratch = std::exchange(state.is_stale, true);
    changed.push_back(state.command);
    const Command& command = commands_[state.command];
    const auto before = std::pair(command.kind, command.launch.kernel.get());
    const absl::Status status = decode(block, bytes + layout.start, from_scratch);
    is_rebound |= before != std::pair(command.kind, command.launch.kernel.get());
    if (!status.ok())
      return absl::InvalidArgumentError(
          absl::StrCat("cannot submit ", layout.describe(), ": ", status.message()));
    std::memcpy(&decoded_[first], bytes + first, size);
    state.is_stale = false;
  }
  has_stale_blocks_ = false;
  return absl::OkStatus();
}

absl::Status BoundCommands::decode_view(size_t block, size_t id, int64_t offset,
                                        jit::View& view) const {
  const CommandList::Step& step = list.steps[block];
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
  const CommandList::Step& recorded = list.steps[block];
  const BlockLayout& layout = *recorded.layout;
  Command& command = commands_[index_of(block)];
  jit::Launch& launch = command.launch;
  from_scratch |= layout.kind != BlockKind::kLaunch;  // A count is part of a transfer's views.
  for (size_t id = 0; id < layout.parameters.size(); ++id) {
    const Parameter& parameter = layout.parameters[id];
    const ir::Bits value = load_number(parameters + parameter.offset, layout.details[id].type);
    if (parameter.kind != Parameter::Kind::kBufferRef) {
      launch.scalars[id] = value;
    } else if (recorded.uses[id].slot != CommandList::kNoSlot &&
               (from_scratch ||
                value != load<ir::Bits>(&decoded_[layout.start + parameter.offset]))) {
      absl::Status status = decode_view(block, id, static_cast<int64_t>(value), launch.views[id]);
      if (!status.ok()) return status;
    }
  }
  if (layout.kind == BlockKind::kExternal) return absl::OkStatus();
  if (layout.kind != BlockKind::kLaunch) return decode_transfer(block);

  const auto geometry = load<ir::Geometry>(parameters - BlockLayout::kGeometryBytes);
  if (command.kind == Command::Kind::kNothing || geometry != launch.geometry) {
    const auto dim3 = [](const ir::Extents& along) { return Dim3(along[0], along[1], along[2]); };
    ir::Geometry checked;
    absl::Status status =
        check_geometry({dim3(geometry.groups), dim3(geometry.threads), geometry.shared_bytes},
                       *layout.kernel, checked);
    if (!status.ok()) return status;
    launch.geometry = geometry;
    command.kind = geometry.thread_count() != 0 ? Command::Kind::kLaunch : Command::Kind::kNothing;
  }
  return command.kind == Command::Kind::kLaunch ? list.device->check_bounds(launch)
                                                : absl::OkStatus();
}

absl::Status BoundCommands::decode_transfer(size_t block) {
  const BlockLayout& layout = *list.steps[block].layout;
  Command& step = commands_[index_of(block)];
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
  step.kind = Command::Kind::kNothing;
  if (count == 0) return absl::OkStatus();
  const jit::TransferKernels& transfers = list.device->transfers;
  step.launch =
      layout.kind == BlockKind::kFill
          ? transfers.fill(to, step.launch.scalars[kTransferSource], static_cast<int>(element))
          : transfers.copy(from, to, element);
  step.kind = Command::Kind::kLaunch;
  return absl::OkStatus();
}

}  // namespace sarek::detail
