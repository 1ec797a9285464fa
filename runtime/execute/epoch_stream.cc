#include "runtime/execute/epoch_stream.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "policy/trace.h"

namespace sarek::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "a scalar's low bytes come first");

// Released buffers give their memory back only when their epoch is done. These keep a host that
// runs far ahead of the device from piling them up.
constexpr size_t kStepsPerEpoch = 64;
constexpr size_t kMaxEpochsInFlight = 256;
constexpr uint64_t kMaxFreshBytesInFlight = uint64_t{1} << 30;
// Less is cleared sooner than it is proved to be overwritten.
constexpr uint64_t kBytesWorthNoClearing = 1 << 16;

bool overwrites_all(const jit::Launch& launch, const jit::View& view) {
  const auto bytes = static_cast<int64_t>(Allocation::of(view).bytes());
  if (std::cmp_less(bytes, kBytesWorthNoClearing)) return false;
  absl::InlinedVector<jit::ByteRange, 8> ranges(launch.views.size());
  launch.kernel->ranges.find(launch, ranges);
  bool is_covered = false;
  for (size_t id = 0; id < launch.views.size(); ++id) {
    if (launch.views[id].storage != view.storage) continue;
    if (launch.kernel->uses[id].reads) return false;
    is_covered |= ranges[id].overwritten.contains({0, bytes});
  }
  return is_covered;
}

}  // namespace

void EpochStream::pack(const jit::Launch& launch, std::span<std::byte> parameters,
                       std::span<backends::Binding> bindings) const {
  const jit::Kernel& kernel = *launch.kernel;
  for (size_t id = 0; id < launch.views.size(); ++id) {
    ir::Bits value = launch.scalars[id];
    if (const jit::View& view = launch.views[id];
        kernel.uses[id].mentioned &&
        (view.storage ? Allocation::of(view).has_storage() : view.is_counter())) {
      backends::Memory* memory =
          Allocation::of(view.storage ? view : counters_).backing().memory.get();
      bindings[id] = {memory, static_cast<uint64_t>(view.bytes.begin),
                      static_cast<uint64_t>(view.bytes.end - view.bytes.begin)};
      value = memory->start.offset + view.bytes.begin;
    } else {
      bindings[id] = {};
    }
    // Copies of a fixed size need no call.
    std::byte* const to = &parameters[kernel.layout.offsets[id]];
    switch (const int size = kernel.ir.variables[id].type.size()) {
      case 4: std::memcpy(to, &value, 4); break;
      case 8: std::memcpy(to, &value, 8); break;
      default: std::memcpy(to, &value, size);
    }
  }
}

absl::Status EpochStream::issue(const jit::Launch& launch) {
  const jit::Kernel& kernel = *launch.kernel;
  if (kernel.grid_form) return issue_in_rounds(launch);
  const absl::StatusOr<jit::Runnable> runnable = jit::make_runnable(launch);
  if (!runnable.ok()) return runnable.status();

  absl::Status status = provide(launch, true);
  if (status.ok()) {
    parameters_.assign(kernel.layout.size, {});
    bindings_.resize(launch.views.size());
    pack(launch, parameters_, bindings_);
    const policy::Span span("launch", kernel.ir.name);
    status = stream_->submit({runnable->code, runnable->geometry, parameters_, bindings_});
  }
  status.ok() ? confirm_overwrites() : clear_instead();
  if (!status.ok() || is_synchronous_) return status;
  hold(launch.kernel);
  suspect(kernel.ir.name);
  if (launch.reached) hold(launch.reached);
  for (const jit::View& view : launch.views) {
    if (view.storage) hold(view.storage);
  }
  return status;
}

void EpochStream::count_step(size_t count) {
  open_steps_ += count;
  if (open_steps_ < kStepsPerEpoch || is_synchronous_) return;
  end_epoch();
  retire();
}

// Where the device cannot be made to wait, the host does.
void EpochStream::wait(backends::Fence& fence) {
  if (!stream_->wait(fence).ok()) fence.wait().IgnoreError();
  needs_flush_ = true;
}

void EpochStream::hold(std::shared_ptr<const void> used) {
  needs_flush_ = true;
  if (!is_synchronous_) held_.push_back(std::move(used));
}

// A synchronous device's faults name their launch already.
void EpochStream::suspect(const std::string& name) {
  if (!is_synchronous_ && suspects_.size() <= kMaxSuspects &&
      std::ranges::count(suspects_, &name) == 0)
    suspects_.push_back(&name);
}

// A driver does not say which launch of an epoch has failed.
absl::Status EpochStream::blame(const absl::Status& fault, const Suspects& suspects) {
  if (suspects.empty()) return fault;
  std::string message = absl::StrCat(
      fault.message(), suspects.size() == 1 ? "; while running " : "; while running one of ");
  for (size_t i = 0; i < suspects.size(); ++i)
    absl::StrAppend(&message, i == 0 ? "" : ", ",
                    i < kMaxSuspects ? "'" + *suspects[i] + "'" : "...");
  return {fault.code(), message};
}

absl::Status EpochStream::provide(const jit::View& view, bool will_be_overwritten) {
  const Allocation& allocation = Allocation::of(view);
  if (!allocation.has_storage()) {
    if (absl::Status status = make_storage(view, will_be_overwritten); !status.ok()) return status;
  }
  const auto& [memory, cleared_on, cleared] = allocation.backing();
  if (cleared && cleared_on != stream_.get() && !cleared->is_done()) wait(*cleared);
  return absl::OkStatus();
}

absl::Status EpochStream::provide(const jit::Launch& launch, bool runs_next,
                                  std::span<const jit::Storage* const> except) {
  for (size_t i = 0; launch.reached && i < launch.reached->size(); ++i) {
    if (absl::Status status = provide((*launch.reached)[i]); !status.ok()) return status;
  }
  for (size_t id = 0; id < launch.views.size(); ++id) {
    const jit::View& view = launch.views[id];
    if (view.is_counter()) {
      if (!counters_.storage)
        counters_.storage = std::make_shared<Allocation>(launch.kernel->engine,
                                                         jit::View::kCounters * sizeof(uint32_t));
      if (absl::Status status = provide(counters_); !status.ok()) return status;
    }
    if (!view.storage || !launch.kernel->uses[id].mentioned ||
        std::ranges::count(except, view.storage.get()) > 0)
      continue;
    const bool is_overwritten = runs_next && !is_synchronous_ &&
                                !Allocation::of(view).has_storage() && overwrites_all(launch, view);
    if (absl::Status status = provide(view, is_overwritten); !status.ok()) return status;
  }
  return absl::OkStatus();
}

void EpochStream::clear_instead() {
  for (std::shared_ptr<jit::Storage>& storage : std::exchange(uncleared_, {})) {
    const auto& allocation = static_cast<const Allocation&>(*storage);
    if (absl::Status status = stream_->clear(*allocation.backing().memory, allocation.bytes());
        !status.ok())
      faults_.push_back({std::move(status), complete_position_ + 1});
    hold(std::move(storage));
  }
}

absl::StatusOr<std::shared_ptr<backends::Memory>> EpochStream::allocate(uint64_t bytes) {
  retire();
  // The newest epochs stay, so the device does not run dry.
  while (fresh_bytes_in_flight_ > kMaxFreshBytesInFlight && in_flight_.size() > 2) retire_oldest();
  absl::StatusOr<std::shared_ptr<backends::Memory>> memory = device_.allocate(bytes);
  if (!absl::IsResourceExhausted(memory.status()) || is_synchronous_) return memory;
  drain();
  on_shortage();
  return device_.allocate(bytes);
}

// Host memory comes as zeros. An epoch holds the memory itself, since another thread's may count.
absl::Status EpochStream::make_storage(const jit::View& view, bool will_be_overwritten) {
  Allocation& allocation = Allocation::of(view);
  const uint64_t bytes = allocation.bytes();
  if (fresh_bytes_ > kMaxFreshBytesInFlight / 4) end_epoch();
  absl::StatusOr<std::shared_ptr<backends::Memory>> memory =
      allocation.fixed_memory() ? allocation.fixed_memory() : allocate(bytes);
  if (!memory.ok()) return memory.status();
  Allocation::Backing backing{*std::move(memory)};
  if (!is_synchronous_ && bytes != 0) {
    fresh_bytes_ += bytes;
    // A stream that takes no work could not clear it afterwards, either.
    if (will_be_overwritten && stream_->check_open().ok()) {
      uncleared_.push_back(view.storage);
    } else {
      if (absl::Status status = stream_->clear(*backing.memory, bytes); !status.ok()) return status;
      hold(backing.memory);
      backing.cleared_on = stream_.get();
      backing.cleared = end_epoch();
    }
  }
  allocation.offer_storage(std::move(backing));
  return absl::OkStatus();
}

absl::StatusOr<backends::Memory*> EpochStream::use(const jit::View& view) {
  absl::Status status = provide(view);
  hold(view.storage);
  if (!status.ok()) return status;
  return Allocation::of(view).backing().memory.get();
}

absl::Status EpochStream::write(const jit::View& to, const HostSide& from) {
  const Allocation& allocation = Allocation::of(to);
  absl::Status status = provide(to, from.bytes.size() == allocation.bytes());
  hold(to.storage);
  hold(from.pinned);
  if (status.ok() && !from.bytes.empty())
    status = stream_->write(*allocation.backing().memory, to.bytes.begin,
                            {from.bytes, from.pinned.get()});
  status.ok() ? confirm_overwrites() : clear_instead();
  return status;
}

absl::Status EpochStream::read(const jit::View& from, const HostSide& to) {
  const absl::StatusOr<backends::Memory*> memory = use(from);
  if (!memory.ok() || to.bytes.empty()) return memory.status();
  hold(to.pinned);
  return stream_->read(**memory, from.bytes.begin, {to.bytes, to.pinned.get()});
}

void EpochStream::flush() {
  if (std::exchange(needs_flush_, false)) stream_->flush();
}

EpochStream::Fence EpochStream::end_epoch(bool timed) {
  if (in_flight_.size() >= kMaxEpochsInFlight) retire_oldest();
  in_flight_.push_back(
      {stream_->end_epoch(timed), position_, std::exchange(held_, {}), suspects_, fresh_bytes_});
  fresh_bytes_in_flight_ += std::exchange(fresh_bytes_, 0);
  suspects_.clear();
  open_steps_ = 0;
  needs_flush_ = false;
  return in_flight_.back().fence;
}

EpochStream::Fence EpochStream::fence_through(uint64_t position) {
  if (complete_position_ >= position) return nullptr;
  const auto epoch = std::ranges::lower_bound(in_flight_, position, {}, &Epoch::position);
  return epoch != in_flight_.end() ? epoch->fence : end_epoch();
}

void EpochStream::retire_oldest() {
  if (const absl::Status status = in_flight_.front().fence->wait(); !status.ok())
    faults_.push_back({blame(status, in_flight_.front().suspects), complete_position_ + 1});
  complete_position_ = in_flight_.front().position;
  fresh_bytes_in_flight_ -= in_flight_.front().fresh_bytes;
  in_flight_.erase(in_flight_.begin());
}

bool EpochStream::is_in_flight(const backends::Fence& fence) const {
  return std::ranges::any_of(in_flight_,
                             [&](const Epoch& epoch) { return epoch.fence.get() == &fence; });
}

void EpochStream::retire(const backends::Fence* awaited) {
  if (awaited != nullptr && is_in_flight(*awaited)) {
    for (bool reached = false; !reached; retire_oldest())
      reached = in_flight_.front().fence.get() == awaited;
  }
  while (!in_flight_.empty() && in_flight_.front().fence->is_done()) retire_oldest();
}

bool EpochStream::is_idle() {
  if (open_steps_ != 0) end_epoch();
  retire();
  return in_flight_.empty();
}

void EpochStream::settle() {
  while (!in_flight_.empty()) retire_oldest();
  if (absl::Status fault = stream_->take_fault(); !fault.ok())
    faults_.push_back({std::move(fault), complete_position_ + 1});
  complete_position_ = position_;
  open_steps_ = 0;
}

void EpochStream::drain() {
  end_epoch();
  while (!in_flight_.empty()) retire_oldest();
}

}  // namespace sarek::detail
