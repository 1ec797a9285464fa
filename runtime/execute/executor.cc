#include "runtime/execute/executor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "policy/trace.h"

namespace sarek::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "a scalar's low bytes come first");

// Released buffers give their memory back only when their batch is done. These keep a host that
// runs far ahead of the device from piling them up.
constexpr size_t kStepsPerBatch = 64;
constexpr size_t kMaxBatchesInFlight = 256;
constexpr uint64_t kMaxFreshBytesInFlight = uint64_t{1} << 30;

}  // namespace

void pack(const jit::Launch& launch, std::span<std::byte> parameters,
          std::span<backends::Binding> bindings) {
  const jit::Kernel& kernel = *launch.kernel;
  for (size_t id = 0; id < launch.views.size(); ++id) {
    ir::Bits value = launch.scalars[id];
    if (const jit::View& view = launch.views[id]; view.storage && kernel.uses[id].mentioned) {
      backends::Memory* memory = Allocation::of(view).backing().memory.get();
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

absl::Status Executor::issue(const jit::Launch& launch) {
  const jit::Kernel& kernel = *launch.kernel;
  const absl::StatusOr<const backends::Code*> code =
      kernel.code_for(launch.geometry, jit::variant_of(launch));
  if (!code.ok()) return code.status();

  for (size_t id = 0; id < launch.views.size(); ++id) {
    if (!launch.views[id].storage || !kernel.uses[id].mentioned) continue;
    if (absl::Status status = provide(launch.views[id]); !status.ok()) return status;
  }
  parameters_.assign(kernel.layout.size, {});
  bindings_.resize(launch.views.size());
  pack(launch, parameters_, bindings_);

  const policy::Span span("launch", kernel.ir.name);
  absl::Status status = stream_->submit({*code, launch.geometry, parameters_, bindings_});
  if (!status.ok() || is_synchronous_) return status;
  hold(launch.kernel);
  suspect(kernel.ir.name);
  if (launch.reached) hold(launch.reached);
  for (const jit::View& view : launch.views) {
    if (view.storage) hold(view.storage);
  }
  return status;
}

void Executor::count_step(size_t count) {
  open_steps_ += count;
  if (open_steps_ < kStepsPerBatch) return;
  end_batch();
  retire();
}

// Where the device cannot be made to wait, the host does.
void Executor::follow(backends::Fence& fence) {
  if (!stream_->wait(fence).ok()) fence.wait().IgnoreError();
  needs_flush_ = true;
}

void Executor::hold(std::shared_ptr<const void> used) {
  needs_flush_ = true;
  if (!is_synchronous_) held_.push_back(std::move(used));
}

// A synchronous device's faults name their launch already.
void Executor::suspect(const std::string& name) {
  if (!is_synchronous_ && suspects_.size() <= kMaxSuspects &&
      std::ranges::count(suspects_, &name) == 0)
    suspects_.push_back(&name);
}

// A driver does not say which launch of a batch has failed.
absl::Status Executor::blame(const absl::Status& fault, const Suspects& suspects) {
  if (suspects.empty()) return fault;
  std::string message = absl::StrCat(
      fault.message(), suspects.size() == 1 ? "; while running " : "; while running one of ");
  for (size_t i = 0; i < suspects.size(); ++i)
    absl::StrAppend(&message, i == 0 ? "" : ", ",
                    i < kMaxSuspects ? "'" + *suspects[i] + "'" : "...");
  return {fault.code(), message};
}

absl::Status Executor::provide(const jit::View& view) {
  Allocation& allocation = Allocation::of(view);
  if (!allocation.has_storage()) {
    absl::Status status = allocation.provide_storage([&] { return make_backing(view, true); });
    if (!status.ok()) return status;
  }
  const auto& [memory, cleared_on, cleared] = allocation.backing();
  if (cleared && cleared_on != stream_.get() && !cleared->is_done()) follow(*cleared);
  return absl::OkStatus();
}

absl::StatusOr<Allocation::Backing> Executor::make_backing(const jit::View& view,
                                                           bool needs_zeros) {
  const uint64_t bytes = Allocation::of(view).bytes();
  retire();
  if (fresh_bytes_ > kMaxFreshBytesInFlight) drain();
  absl::StatusOr<std::shared_ptr<backends::Memory>> memory = device_.allocate(bytes);
  if (absl::IsResourceExhausted(memory.status()) && !is_synchronous_) {
    drain();
    on_shortage();
    memory = device_.allocate(bytes);
  }
  if (!memory.ok()) return memory.status();

  if (is_synchronous_ || bytes == 0 || !needs_zeros) return Allocation::Backing{*std::move(memory)};

  if (absl::Status status = stream_->clear(**memory, bytes); !status.ok()) return status;
  hold(view.storage);
  fresh_bytes_ += bytes;
  return Allocation::Backing{*std::move(memory), stream_.get(), end_batch()};
}

absl::StatusOr<backends::Memory*> Executor::use(const jit::View& view) {
  absl::Status status = provide(view);
  hold(view.storage);
  if (!status.ok()) return status;
  return Allocation::of(view).backing().memory.get();
}

absl::Status Executor::write(const jit::View& to, const HostSide& from) {
  const absl::StatusOr<backends::Memory*> memory = use(to);
  if (!memory.ok() || from.bytes.empty()) return memory.status();
  hold(from.pinned);
  return stream_->write(**memory, to.bytes.begin, {from.bytes, from.pinned.get()});
}

absl::Status Executor::initialise(const jit::View& whole, const HostSide& from) {
  absl::Status status =
      Allocation::of(whole).provide_storage([&] { return make_backing(whole, false); });
  return status.ok() ? write(whole, from) : status;
}

absl::Status Executor::read(const jit::View& from, const HostSide& to) {
  const absl::StatusOr<backends::Memory*> memory = use(from);
  if (!memory.ok() || to.bytes.empty()) return memory.status();
  hold(to.pinned);
  return stream_->read(**memory, from.bytes.begin, {to.bytes, to.pinned.get()});
}

void Executor::flush() {
  if (std::exchange(needs_flush_, false)) stream_->flush();
}

Executor::Fence Executor::end_batch(bool timed) {
  if (in_flight_.size() >= kMaxBatchesInFlight) retire_oldest();
  in_flight_.push_back({stream_->end_batch(timed), position_, std::exchange(held_, {}), suspects_});
  suspects_.clear();
  open_steps_ = 0;
  needs_flush_ = false;
  return in_flight_.back().fence;
}

Executor::Fence Executor::token_through(uint64_t position) {
  if (complete_position_ >= position) return nullptr;
  const auto batch = std::ranges::lower_bound(in_flight_, position, {}, &Batch::position);
  return batch != in_flight_.end() ? batch->fence : end_batch();
}

void Executor::retire_oldest() {
  if (const absl::Status status = in_flight_.front().fence->wait(); !status.ok())
    faults_.push_back({blame(status, in_flight_.front().suspects), complete_position_ + 1});
  complete_position_ = in_flight_.front().position;
  in_flight_.erase(in_flight_.begin());
  if (in_flight_.empty() && held_.empty()) fresh_bytes_ = 0;
}

bool Executor::is_in_flight(const backends::Fence& fence) const {
  return std::ranges::any_of(in_flight_,
                             [&](const Batch& batch) { return batch.fence.get() == &fence; });
}

void Executor::retire(const backends::Fence* awaited) {
  if (awaited != nullptr && is_in_flight(*awaited)) {
    for (bool reached = false; !reached; retire_oldest())
      reached = in_flight_.front().fence.get() == awaited;
  }
  while (!in_flight_.empty() && in_flight_.front().fence->is_done()) retire_oldest();
}

void Executor::drain() {
  end_batch();
  while (!in_flight_.empty()) retire_oldest();
}

}  // namespace sarek::detail
