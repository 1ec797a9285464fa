#include "sarek/queue.h"

#include <algorithm>
#include <utility>

#include "runtime/queue_state.h"

namespace sarek {
namespace {

using detail::Access;
using detail::check;
using detail::fail;
using detail::QueueState;

jit::View view_for(const char* operation, const AnyBuffer& buffer, const QueueState& queue) {
  absl::StatusOr<jit::View> view = Access::view(buffer, *queue.device().engine);
  if (!view.ok())
    fail(ErrorCode::kInvalidArgument, "cannot ", operation, ": ", view.status().message());
  return *std::move(view);
}

void check_sizes(const char* operation, const AnyBuffer& buffer, size_t from_bytes,
                 size_t to_bytes) {
  if (from_bytes == to_bytes) return;
  const size_t size = Access::element(buffer).size;
  fail(ErrorCode::kInvalidArgument, "cannot ", operation, " ", from_bytes / size,
       " elements into a range of ", to_bytes / size);
}

}  // namespace

Geometry cover(std::size_t count, std::size_t threads) {
  if (threads == 0)
    fail(ErrorCode::kInvalidArgument, "cover() needs at least one thread in a group");
  return {count / threads + (count % threads != 0 ? 1 : 0), threads};
}

bool Event::done() const { return queue_ == nullptr || queue_->issue(position_); }

void Event::wait() const {
  if (queue_) check(queue_->finish(position_));
}

Batch::Batch(std::shared_ptr<QueueState> queue) : queue_(std::move(queue)) {
  queue_->count_batch(1);
}
Batch::~Batch() { queue_->count_batch(-1); }

Queue::Queue(const Device& device, const QueueOptions& options)
    : state_(std::make_shared<QueueState>(Access::state(device), options)) {}

Queue::~Queue() {
  if (state_) state_->close();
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

void Queue::launch(const Kernel& kernel, const Geometry& geometry,
                   std::span<const Argument> arguments) {
  jit::Launch launch = check_launch(state().device(), kernel, geometry, arguments);
  if (launch.geometry.thread_count() != 0) state().enqueue(std::move(launch));
}

void Queue::fill_with(const AnyBuffer& buffer, std::uint64_t pattern) {
  const jit::View view = view_for("fill", buffer, state());
  if (view.bytes.empty()) return;
  state().enqueue(state().device().transfers.fill(view, pattern,
                                                  static_cast<int>(Access::element(buffer).size)));
}

void Queue::copy_bytes(const AnyBuffer& from, const AnyBuffer& to) {
  const jit::View source = view_for("copy", from, state());
  const jit::View destination = view_for("copy", to, state());
  check_sizes("copy", from, from.size_bytes(), to.size_bytes());
  if (source.overlaps(destination))
    fail(ErrorCode::kInvalidArgument, "cannot copy between overlapping views");
  if (source.bytes.empty()) return;
  // One thread per element where that can be, so that the copy fuses with its neighbours.
  const uint64_t multiples =
      Access::element(from).size | source.bytes.begin | destination.bytes.begin | 8;
  state().enqueue(state().device().transfers.copy(source, destination,
                                                  static_cast<int>(multiples & -multiples)));
}

void Queue::upload_bytes(const AnyBuffer& to, std::span<const std::byte> from) {
  const jit::View view = view_for("upload", to, state());
  check_sizes("upload", to, from.size(), to.size_bytes());
  check(state().upload(view, from));
}

void Queue::read_bytes(const AnyBuffer& from, std::span<std::byte> to) {
  const jit::View view = view_for("read", from, state());
  check_sizes("read", from, from.size_bytes(), to.size());
  check(state().read(view, to));
}

void Queue::discard(const AnyBuffer& buffer) {
  state().discard(view_for("discard", buffer, state()));
}
void Queue::flush() { state().issue(QueueState::kEverything); }
void Queue::finish() { check(state().finish(QueueState::kEverything)); }

Event Queue::record() {
  Event event;
  event.position_ = state().last_position();
  event.queue_ = state_;
  return event;
}

Batch Queue::batch() { return Batch(state().shared_from_this()); }
QueueStatistics Queue::statistics() const { return state().statistics(); }

}  // namespace sarek
