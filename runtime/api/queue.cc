#include "sarek/queue.h"

#include <algorithm>
#include <utility>

#include "runtime/api/recorder.h"
#include "runtime/debug/transcriber.h"
#include "runtime/execute/queue_state.h"

namespace sarek {
namespace {

using detail::Access;
using detail::check;
using detail::fail;
using detail::QueueState;
using detail::view_for;

void check_sizes(const char* operation, const AnyBuffer& buffer, size_t from_bytes,
                 size_t to_bytes) {
  if (from_bytes == to_bytes) return;
  const size_t size = Access::element(buffer).size;
  fail(ErrorCode::kInvalidArgument, "cannot ", operation, " ", from_bytes / size,
       " elements into a range of ", to_bytes / size);
}

}  // namespace

void detail::check_copy(const DeviceState& device, const AnyBuffer& from, const AnyBuffer& to) {
  const jit::View source = view_for("copy", from, device);
  const jit::View destination = view_for("copy", to, device);
  check_sizes("copy", from, from.size_bytes(), to.size_bytes());
  if (source.overlaps(destination))
    fail(ErrorCode::kInvalidArgument, "cannot copy between overlapping views");
}

Geometry cover(std::size_t count, std::size_t threads) {
  if (threads == 0)
    fail(ErrorCode::kInvalidArgument, "cover() needs at least one thread in a group");
  return {count / threads + (count % threads != 0 ? 1 : 0), threads};
}

Geometry range(Dim3 size, Offset offset) { return {size, 1, 0, offset, true}; }

Event::Event(detail::EventState state)
    : state_(std::make_shared<detail::EventState>(std::move(state))) {}

bool Event::done() const {
  if (!state_) return true;
  if (const QueueState::Fence fence = state_->issue(); fence && !fence->is_done()) return false;
  if (state_->fence) wait();  // The caller is about to trust a transfer's bytes.
  return true;
}

void Event::wait() const {
  if (state_) check(state_->queue->wait(state_->issue()));
}

std::chrono::duration<double> Event::since(const Event& earlier) const {
  if (!state_ || !earlier.state_ || !state_->is_timed || !earlier.state_->is_timed)
    fail(ErrorCode::kInvalidArgument, "only events from Queue::timestamp() have a time");
  if (&state_->queue->device() != &earlier.state_->queue->device())
    fail(ErrorCode::kInvalidArgument, "the two events belong to different devices");
  for (const Event* event : {&earlier, this}) {
    event->wait();
    check(event->state_->fence->wait());  // Its fault may have been reported already.
  }
  return std::chrono::duration<double>(
      detail::value_or_throw(state_->fence->seconds_since(*earlier.state_->fence)));
}

Batch::Batch(std::shared_ptr<QueueState> queue) : queue_(std::move(queue)) {
  queue_->count_batch(1);
}
Batch::~Batch() { queue_->count_batch(-1); }

Queue::Queue(const Device& device, const QueueOptions& options)
    : state_(QueueState::make(
          Access::state(device),
          detail::value_or_throw(Access::state(device)->engine->device->create_stream()),
          options)) {}

Queue::~Queue() {
  try {
    if (state_) state_->close();
  } catch (const std::exception&) {
    return;  // The host has no memory left to finish the work, and there is nobody to tell.
  }
}

Queue& Queue::operator=(Queue&& other) noexcept {
  Queue replaced(std::move(other));
  std::swap(state_, replaced.state_);
  return *this;
}

QueueState& Queue::state() const {
  if (!state_) fail(ErrorCode::kInvalidArgument, "a queue was used after it was moved from");
  return *state_;
}

QueueState& Queue::uncaptured(const char* action) const {
  if (state().recorder())
    fail(ErrorCode::kInvalidArgument, "cannot ", action, " while the queue is being captured");
  return *state_;
}

void Queue::launch(const Kernel& kernel, const Geometry& geometry,
                   std::span<const Argument> arguments) {
  if (const auto recorder = state().recorder()) {
    recorder->launch(kernel, geometry, arguments);
    return;
  }
  const auto check_bounds = [](const jit::Launch& launch) {
    if (const absl::Status status = launch.kernel->bounds.check(launch); !status.ok())
      detail::refuse_launch(launch.kernel->ir, status.message());
  };
  if (const detail::KernelState& own = *Access::state(kernel);
      own.kernel->engine == state_->device().engine) {
    if (jit::Launch launch{own.kernel, {}}; own.usual.fill(geometry, arguments, launch)) {
      check_bounds(launch);
      return state_->enqueue(std::move(launch));
    }
  }
  const detail::Call call(kernel, geometry, arguments);
  jit::Launch launch = check_launch(state_->device(), call);
  if (launch.geometry.thread_count() == 0) return;
  check_bounds(launch);
  state_->write_logs(call.kernel->logs, [&] { state_->enqueue(std::move(launch)); });
}

void Queue::fill_with(const AnyBuffer& buffer, std::uint64_t pattern) {
  if (const auto recorder = state().recorder()) {
    recorder->fill(buffer, pattern);
    return;
  }
  const jit::View view = view_for("fill", buffer, state().device());
  if (view.bytes.empty()) return;
  state().enqueue(state().device().transfers.fill(view, pattern,
                                                  static_cast<int>(Access::element(buffer).size)));
}

void Queue::copy_bytes(const AnyBuffer& from, const AnyBuffer& to) {
  if (const auto recorder = state().recorder()) {
    recorder->copy(from, to);
    return;
  }
  check_copy(state().device(), from, to);
  if (from.size_bytes() == 0) return;
  state().enqueue(state().device().transfers.copy(Access::view(from), Access::view(to),
                                                  Access::element(from).size));
}

Event Queue::start_upload(const AnyBuffer& to, std::span<const std::byte> from) {
  const jit::View view = view_for("upload", to, uncaptured("upload").device());
  check_sizes("upload", to, from.size(), to.size_bytes());
  detail::DeviceState& device = state().device();
  Event event(
      {state_, 0, detail::value_or_throw(state().transfer({view, true}, device.host_side(from)))});
  if (device.transcriber) device.transcriber->note_changes(state(), {&view, 1});
  return event;
}

Event Queue::start_read(const AnyBuffer& from, std::span<std::byte> to) {
  const jit::View view = view_for("read", from, uncaptured("read").device());
  check_sizes("read", from, from.size_bytes(), to.size());
  if (const auto& transcriber = state().device().transcriber) transcriber->note_wait();
  return Event(
      {state_, 0,
       detail::value_or_throw(state().transfer({view, false}, state().device().host_side(to)))});
}

void Queue::upload_bytes(const AnyBuffer& to, std::span<const std::byte> from) {
  // A fault in earlier work is left for the next read or wait to report.
  state().await(start_upload(to, from).state_->fence);
}

void Queue::read_bytes(const AnyBuffer& from, std::span<std::byte> to) {
  start_read(from, to).wait();
}

void Queue::discard(const AnyBuffer& buffer) {
  if (const auto recorder = state().recorder()) return recorder->discard(buffer);
  state().discard(view_for("discard", buffer, state().device()));
}
void Queue::flush() { state().flush(); }
void Queue::finish() { check(state().wait(uncaptured("finish").end_batch(false))); }

Event Queue::timestamp() {
  return Event({state_, 0, uncaptured("take a timestamp").end_batch(true), true});
}
Event Queue::record() { return Event({state_, uncaptured("record an event").last_position()}); }

Batch Queue::batch() { return Batch(state().shared_from_this()); }
QueueStatistics Queue::statistics() const { return state().statistics(); }

}  // namespace sarek
