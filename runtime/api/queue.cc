#include "sarek/queue.h"

#include <algorithm>
#include <utility>

#include "runtime/api/checks.h"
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

void enqueue(QueueState& queue, detail::Command&& command,
             std::span<const detail::LogParameter> logs = {}) {
  detail::Transcriber* const transcriber = queue.device().transcriber.get();
  if (transcriber == nullptr) [[likely]]
    return queue.enqueue(std::move(command), logs);
  const jit::Launch copy = command.launch;
  transcriber->note_launches(queue, std::array{&copy},
                             [&] { queue.enqueue(std::move(command), logs); });
}

void note_wait(QueueState& queue) {
  if (queue.device().transcriber) queue.device().transcriber->note_wait();
}

}  // namespace

void detail::refuse_launch(const Kernel& kernel, const absl::Status& cause) {
  fail(code_of(cause), "cannot launch '", kernel.name(), "': ", cause.message());
}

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

Batch::Batch(std::shared_ptr<QueueState> queue) : queue_(std::move(queue)) {
  queue_->count_batch(1);
}
Batch::~Batch() {
  if (queue_) queue_->count_batch(-1);
}
Batch& Batch::operator=(Batch&& other) noexcept {
  Batch taken(std::move(other));
  std::swap(queue_, taken.queue_);
  return *this;
}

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

QueueState& Queue::uncaptured(const char* action, bool waits) const {
  if (waits && state().is_in_host_call())
    fail(ErrorCode::kInvalidArgument, "cannot ", action,
         " in a host call of the same queue, which would wait for itself");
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
  detail::DeviceState& device = state_->device();
  detail::ArgumentBinder binder(*device.engine, device.addresses);
  detail::Command command;
  absl::Status status = binder.bind(*Access::state(kernel), geometry, arguments, command.launch);
  if (status.ok() && command.launch.geometry.thread_count() == 0) return;
  const std::vector<detail::LogParameter>& logs = binder.kernel().logs;
  for (size_t i = 0; status.ok() && i < logs.size(); ++i)
    command.launch.views[logs[i].id] = state_->log_of(logs[i].channel);
  if (status.ok()) status = device.check_bounds(command.launch);
  if (!status.ok()) detail::refuse_launch(kernel, status);
  enqueue(*state_, std::move(command), logs);
}

void Queue::launch_packed(const Kernel& kernel, const Geometry& geometry,
                          std::span<const std::byte> arguments) {
  const std::vector<KernelParameter>& parameters = kernel.parameters();
  const size_t needed = parameters.empty() ? 0 : parameters.back().offset + parameters.back().size;
  if (arguments.size() < needed) {
    detail::refuse_launch(
        kernel, absl::InvalidArgumentError(absl::StrCat("its arguments have ", needed,
                                                        " bytes, but it got ", arguments.size())));
  }
  absl::InlinedVector<Argument, 16> each;
  for (const KernelParameter& parameter : parameters)
    each.emplace_back(Raw(&arguments[parameter.offset], parameter.size));
  launch(kernel, geometry, std::span<const Argument>(each));
}

void Queue::fill_with(const AnyBuffer& buffer, std::uint64_t pattern) {
  if (const auto recorder = state().recorder()) {
    recorder->fill(buffer, pattern);
    return;
  }
  const jit::View view = view_for("fill", buffer, state().device());
  if (view.bytes.empty()) return;
  const auto width = static_cast<int>(Access::element(buffer).size);
  enqueue(*state_, {.launch = state_->device().transfers.fill(view, pattern, width)});
}

void Queue::copy_bytes(const AnyBuffer& from, const AnyBuffer& to) {
  if (const auto recorder = state().recorder()) {
    recorder->copy(from, to);
    return;
  }
  check_copy(state().device(), from, to);
  if (from.size_bytes() == 0) return;
  enqueue(*state_, {.launch = state_->device().transfers.copy(Access::view(from), Access::view(to),
                                                              Access::element(from).size)});
}

Event Queue::start_upload(const AnyBuffer& to, std::span<const std::byte> from, bool waits) {
  const jit::View view = view_for("upload", to, uncaptured("upload", waits).device());
  check_sizes("upload", to, from.size(), to.size_bytes());
  detail::DeviceState& device = state_->device();
  Event event(
      detail::value_or_throw(state_->transfer({view, true}, device.host_side(from), waits)));
  if (device.transcriber) device.transcriber->note_changes(*state_, {&view, 1});
  return event;
}

Event Queue::start_read(const AnyBuffer& from, std::span<std::byte> to, bool waits) {
  const jit::View view = view_for("read", from, uncaptured("read", waits).device());
  check_sizes("read", from, from.size_bytes(), to.size());
  note_wait(*state_);
  return Event(detail::value_or_throw(
      state_->transfer({view, false}, state_->device().host_side(to), waits)));
}

void Queue::upload_bytes(const AnyBuffer& to, std::span<const std::byte> from) {
  // A fault in earlier work is left for the next read or wait to report.
  state().await(*start_upload(to, from, true).state_);
}

void Queue::read_bytes(const AnyBuffer& from, std::span<std::byte> to) {
  start_read(from, to, true).wait();
}

void Queue::discard(const AnyBuffer& buffer) {
  if (const auto recorder = state().recorder()) return recorder->discard(buffer);
  jit::View view = view_for("discard", buffer, state_->device());
  if (const auto& transcriber = state_->device().transcriber) transcriber->note_discard(view);
  state_->discard(std::move(view));
}

void Queue::wait(const Event& event) {
  QueueState& queue = uncaptured("wait for an event", false);
  if (!event.state_) return;
  if (event.state_->device.get() == &queue.device()) return queue.wait_for(*event.state_);
  const auto await = [event] {
    const detail::EventState& other = *event.state_;
    if (other.queue) return other.queue->wait(other, true);
    return detail::QueueState::wait_for_host_event(other);
  };
  queue.add_host_call(await, event.state_->queue != nullptr);
}

void Queue::call(std::function<void()> function) {
  if (!function) fail(ErrorCode::kInvalidArgument, "a host call needs a function");
  uncaptured("queue a host call", false).add_host_call([function = std::move(function)] {
    function();
    return absl::OkStatus();
  });
}

void Queue::flush() {
  note_wait(state());
  state_->flush();
}

void Queue::finish() {
  note_wait(uncaptured("finish"));
  check(state_->finish());
}

bool Queue::has_visible_work() const { return state().has_visible_work(); }

Event Queue::timestamp() { return Event(uncaptured("take a timestamp", false).timestamp(true)); }
Event Queue::mark() { return Event(uncaptured("take a timestamp", false).timestamp(false)); }
Event Queue::record() { return Event(uncaptured("record an event", false).record()); }

void abandon_work_at_exit() noexcept { jit::abandon_work_at_exit(); }

Batch Queue::batch() { return Batch(state().shared_from_this()); }
QueueStatistics Queue::statistics() const { return state().statistics(); }

}  // namespace sarek
