#include "runtime/api/recorder.h"

#include <cstring>
#include <utility>

namespace sarek::detail {
namespace {

ir::Type type_of(Element element) {
  const bool is_float = element.kind == Element::Kind::kFloat;
  if (is_float && element.size >= 4) return element.size == 4 ? ir::kF32 : ir::kF64;
  return ir::integer_type(static_cast<int>(element.size), false);
}

// As far as the size of its elements tells.
int alignment_of(const AnyBuffer& buffer) {
  const size_t size = Access::element(buffer).size;
  return Access::element(buffer).kind == Element::Kind::kOther ? 1 : static_cast<int>(size);
}

void add_destination(Recorder::Draft& draft, const AnyBuffer& to, int alignment) {
  draft.add_buffer("to", &to, alignment, false, true);
  draft.add_number("count", ir::kU64, to.size_bytes() / Access::element(to).size);
}

}  // namespace

Recorder::Draft::Draft(BlockKind kind, std::string name)
    : layout(std::make_shared<BlockLayout>(BlockLayout{.kind = kind, .name = std::move(name)})),
      step{layout} {}

void Recorder::Draft::add_number(std::string name, ir::Type type, ir::Bits value) {
  const size_t size = type.size();
  const size_t offset = (bytes.size() + size - 1) / size * size;
  bytes.resize(layout->parameter_bytes = offset + size);
  std::memcpy(&bytes[offset], &value, size);
  layout->parameters.push_back({std::move(name), Parameter::Kind::kNumber, offset, size});
  layout->details.push_back({type});
  step.uses.emplace_back();
  buffers.emplace_back();
}

void Recorder::Draft::add_buffer(std::string name, const AnyBuffer* buffer, int alignment,
                                 bool reads, bool writes) {
  add_number(std::move(name), ir::kI64, 0);
  layout->parameters.back().kind = Parameter::Kind::kBufferRef;
  if (buffer == nullptr) return;
  layout->details.back() = {ir::kI64, Access::element(*buffer).size, alignment};
  step.uses.back() = {CommandList::kNoSlot, reads, writes};
  buffers.back() = *buffer;
}

Recorder::Recorder(std::shared_ptr<DeviceState> device)
    : device_(std::move(device)), id_(jit::next_id()) {}

void Recorder::check_unfinished() const {
  if (is_finished_) fail(ErrorCode::kInvalidArgument, "this builder has finished its submission");
}

Block Recorder::add(Draft draft) {
  const MutexLock lock(mutex_);
  check_unfinished();
  BlockLayout& layout = *draft.layout;
  layout.submission = id_;
  layout.index = drafts_.size();
  const size_t end =
      drafts_.empty() ? 0 : drafts_.back().layout->start + drafts_.back().layout->padded_bytes();
  layout.start = end + BlockLayout::kGeometryBytes;
  return Access::make<Block>(drafts_.emplace_back(std::move(draft)).step.layout);
}

Block Recorder::launch(const Kernel& kernel, const Geometry& geometry,
                       std::span<const Argument> given) {
  ArgumentBinder binder(*device_->engine, device_->addresses, true);
  jit::Launch checked;
  if (const absl::Status status = binder.bind(*Access::state(kernel), geometry, given, checked);
      !status.ok())
    refuse_launch(kernel, status);
  const std::span<const Argument> arguments = binder.arguments();
  const ir::Kernel& source = checked.kernel->ir;
  Draft draft(BlockKind::kLaunch, source.name);
  draft.geometry = checked.geometry;
  draft.step.logs = binder.kernel().logs;
  draft.layout->kernel = checked.kernel;
  const uint32_t limit = device_->info.limits.group_threads;
  draft.layout->max_threads =
      source.bounds.max_threads != 0 ? std::min(limit, source.bounds.max_threads) : limit;
  for (size_t id = 0; id < arguments.size(); ++id) {
    const auto& [name, type] = source.variables[id];
    if (type.is_pointer()) {
      const jit::Kernel::ParameterUse use = checked.kernel->uses[id];
      const std::optional<ir::Type> pointee = source.parameters[id].pointee;
      draft.add_buffer(name, Access::buffer(arguments[id]), pointee ? pointee->size() : 1,
                       use.reads, use.writes);
      continue;
    }
    draft.add_number(name, type, checked.scalars[id]);
    if (const Kernel* entry = Access::entry(arguments[id])) {
      Parameter& parameter = draft.layout->parameters.back();
      parameter.kind = Parameter::Kind::kEntryRef;
      draft.entries.push_back({parameter.offset, checked.scalars[id], *entry});
    }
  }
  return add(std::move(draft));
}

Block Recorder::fill(const AnyBuffer& buffer, uint64_t pattern) {
  view_for("fill", buffer, *device_);
  Draft draft(BlockKind::kFill, "fill");
  draft.add_number("value", type_of(Access::element(buffer)), pattern);
  add_destination(draft, buffer, static_cast<int>(Access::element(buffer).size));
  return add(std::move(draft));
}

Block Recorder::copy(const AnyBuffer& from, const AnyBuffer& to) {
  check_copy(*device_, from, to);
  Draft draft(BlockKind::kCopy, "copy");
  draft.add_buffer("from", &from, alignment_of(from), true, false);
  add_destination(draft, to, alignment_of(to));
  return add(std::move(draft));
}

Block Recorder::external(const ExternalUses& uses,
                         std::function<void(const ExternalStep&)> callback) {
  check_external(*device_, uses, callback);
  Draft draft(BlockKind::kExternal, "external");
  for (const bool writes : {false, true}) {
    const std::vector<AnyBuffer>& list = writes ? uses.writes : uses.reads;
    for (size_t i = 0; i < list.size(); ++i)
      draft.add_buffer(absl::StrCat(writes ? "writes[" : "reads[", i, "]"), &list[i], 1, true,
                       writes);
  }
  draft.step.declared = uses;
  draft.step.callback = std::move(callback);
  return add(std::move(draft));
}

void Recorder::discard(const AnyBuffer& buffer) {
  view_for("discard", buffer, *device_);
  const MutexLock lock(mutex_);
  check_unfinished();
  if (!drafts_.empty()) drafts_.back().discards.push_back(buffer);
}

void Recorder::declare(const char* what, const AnyBuffer& buffer, std::vector<AnyBuffer>& list) {
  const jit::View view = view_for(what, buffer, *device_);
  if (view.bytes.empty())
    fail(ErrorCode::kInvalidArgument, "cannot ", what, ": the buffer is empty");
  if (declared_.find(view))
    fail(ErrorCode::kInvalidArgument, "cannot ", what, ": it overlaps a slot or a temporary");
  declared_.add(view, 0);
  list.push_back(buffer);
}

SlotId Recorder::add_slot(const AnyBuffer& buffer) {
  const MutexLock lock(mutex_);
  check_unfinished();
  declare("declare a slot", buffer, slots_);
  return {id_, static_cast<uint32_t>(slots_.size() - 1)};
}

void Recorder::add_temporary(const AnyBuffer& buffer) {
  const MutexLock lock(mutex_);
  check_unfinished();
  declare("declare a temporary", buffer, temporaries_);
}

void Recorder::share(std::string_view name, const BlockLayout* block, std::string_view parameter) {
  const MutexLock lock(mutex_);
  check_unfinished();
  if (block != nullptr && block->submission != id_)
    fail(ErrorCode::kInvalidArgument, "cannot share a parameter of ", block->describe(),
         ": it belongs to another submission");
  Shared found;
  for (const Draft& draft :
       block != nullptr ? std::span(drafts_).subspan(block->index, 1) : std::span(drafts_)) {
    const std::vector<Parameter>& own = draft.layout->parameters;
    const auto match = std::ranges::find(own, parameter, &Parameter::name);
    if (match != own.end() && match->kind == Parameter::Kind::kNumber)
      found.emplace_back(draft.layout, match - own.begin());
  }
  if (found.empty())
    fail(ErrorCode::kInvalidArgument, "cannot share '", as_absl(parameter),
         "': ", block != nullptr ? block->describe() + " has no" : "no block has a",
         " number of that name");
  Shared& all = shared_[std::string(name)];
  all.insert(all.end(), found.begin(), found.end());
}

void Recorder::keep_unfused() {
  const MutexLock lock(mutex_);
  check_unfinished();
  may_fuse_ = false;
}

void Recorder::add_shared_parameters(CommandList& list) const {
  for (const auto& [name, users] : shared_) {
    auto& places = list.shared.emplace_back(CommandList::SharedParameter{name, {}}).places;
    for (const auto& [layout, id] : users) {
      if (layout->submission != id_) continue;  // Its capture has failed.
      const ir::Type type = layout->details[id].type;
      auto place =
          std::ranges::find_if(places, [&](const auto& known) { return known.first == type; });
      if (place == places.end()) place = places.insert(place, {type, {}});
      place->second.push_back(layout->start + layout->parameters[id].offset);
    }
  }
}

std::vector<Block> Recorder::collect(const std::function<void()>& calls) {
  MutexLock lock(mutex_);
  check_unfinished();
  const size_t before = drafts_.size();
  const size_t discards = before != 0 ? drafts_.back().discards.size() : 0;
  lock.unlock();
  try {
    calls();
  } catch (...) {
    lock.lock();
    while (drafts_.size() > before) {
      drafts_.back().layout->submission = 0;  // No run will take it.
      drafts_.pop_back();
    }
    while (!drafts_.empty() && drafts_.back().discards.size() > discards)
      drafts_.back().discards.pop_back();
    throw;
  }
  lock.lock();
  std::vector<Block> blocks;
  for (size_t i = before; i < drafts_.size(); ++i)
    blocks.push_back(Access::make<Block>(drafts_[i].step.layout));
  return blocks;
}

CommandList Recorder::finish() {
  const MutexLock lock(mutex_);
  check_unfinished();
  CommandList command_list{device_, id_};
  SlotSorter sorter(command_list, slots_, temporaries_);
  command_list.steps.reserve(drafts_.size());
  for (const Draft& draft : drafts_) {
    const BlockLayout& layout = *draft.layout;
    CommandList::Step& step = command_list.steps.emplace_back(draft.step);
    command_list.bytes.resize(layout.start + layout.padded_bytes());
    std::memcpy(&command_list.bytes[layout.start - BlockLayout::kGeometryBytes], &draft.geometry,
                sizeof(draft.geometry));
    std::ranges::copy(draft.bytes, command_list.bytes.data() + layout.start);
    for (size_t id = 0; id < draft.buffers.size(); ++id) {
      if (!draft.buffers[id]) continue;
      const std::optional<SlotSorter::InSlot> place = sorter.place(*draft.buffers[id]);
      if (!place) {
        fail(ErrorCode::kInvalidArgument, "cannot finish the submission: in ", layout.describe(),
             ", '", layout.parameters[id].name, "' lies partly within a slot or a temporary");
      }
      step.uses[id].slot = place->slot;
      command_list.slots[place->slot].users.push_back(layout.index);
      std::memcpy(&command_list.bytes[layout.start + layout.parameters[id].offset], &place->offset,
                  8);
    }
    for (const auto& [at, value, kernel] : draft.entries)
      command_list.entries.push_back({layout.start + at, value, kernel});
    if (layout.kernel && layout.kernel->lets_addresses_escape)
      command_list.escaping_steps.push_back(layout.index);
    command_list.may_reach_anywhere |= layout.kernel && layout.kernel->may_reach_anywhere();
    for (const AnyBuffer& buffer : draft.discards) sorter.discard(buffer);
  }
  for (const AnyBuffer& buffer : temporaries_) sorter.discard(buffer);
  add_shared_parameters(command_list);
  command_list.may_fuse = may_fuse_;
  is_finished_ = true;
  drafts_.clear();
  slots_.clear();
  temporaries_.clear();
  return command_list;
}

}  // namespace sarek::detail
