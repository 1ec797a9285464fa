// The calls that adopt and hand out the driver's own objects.
#include "sarek/native.h"

#include <algorithm>
#include <bit>
#include <exception>

#include "absl/cleanup/cleanup.h"
#include "runtime/api/checks.h"
#include "runtime/api/external.h"
#include "runtime/api/recorder.h"
#include "runtime/debug/transcriber.h"

namespace sarek {
namespace {

using detail::Access;
using detail::fail;
using detail::QueueState;

template <typename T>
T value_or_explain(absl::StatusOr<T> result, const char* action,
                   const detail::DeviceState& device) {
  if (result.ok()) return *std::move(result);
  fail(detail::code_of(result.status()), "cannot ", action, " on '", device.info.name,
       "': ", result.status().message());
}

// Whatever is given the view shares its count of references, and so keeps the callback waiting.
jit::View with_release(const jit::View& view, std::function<void()> on_release) {
  if (!on_release) return view;
  const auto release = [kept = view.storage,
                        call = std::move(on_release)](jit::Storage* /*own*/) mutable {
    CriticalSection::run_outside([once = std::exchange(call, nullptr)] {
      detail::call_catching("a release callback", once).IgnoreError();
    });
    kept = nullptr;
  };
  return {{view.storage.get(), release}, view.bytes};
}

NativeMemory handle_of(backends::DeviceAddress place) {
  if (place.object != nullptr) return {place.object, place.offset};
  return std::bit_cast<void*>(place.offset);
}

std::shared_ptr<detail::BufferOwner> own_foreign(detail::DeviceState& device,
                                                 backends::ForeignMemory foreign, uint64_t bytes,
                                                 std::function<void()> on_release) {
  const uint64_t address = foreign.whole->start.object == nullptr ? foreign.offset : 0;
  const jit::View view = value_or_explain(
      device.addresses.adopt(device.engine, std::move(foreign), bytes), "adopt the memory", device);
  if (device.transcriber) device.transcriber->note_adoption(view);
  auto owner = std::make_shared<detail::BufferOwner>(with_release(view, std::move(on_release)));
  owner->address = address;
  owner->is_host_visible = device.engine->device->is_synchronous();
  if (address != 0) device.addresses.add(owner);
  return owner;
}

}  // namespace

Device Device::adopt(std::string_view backend, const NativeContext& context,
                     const DeviceOptions& options) {
  const backends::Registration& found = detail::find_backend(backend);
  if (found.adopt == nullptr)
    fail(ErrorCode::kUnsupported, "'", found.name, "' has no context to adopt");
  backends::Opened device = found.adopt({context.context, context.device, context.ordinal});
  if (!device.ok()) {
    fail(detail::code_of(device.status()), "cannot adopt the context for '", found.name,
         "': ", device.status().message());
  }
  return detail::make_device(found.name, *std::move(device), options, policy::Policy::of_process());
}

NativeContext Device::native_context() const {
  const detail::DeviceState& device = *Access::state(*this);
  const backends::NativeContext native =
      value_or_explain(device.engine->device->native_context(), "export the context", device);
  return {native.context, native.device, native.ordinal};
}

AnyBuffer Device::adopt_bytes(detail::Element element, std::size_t alignment, NativeMemory memory,
                              std::size_t count, std::function<void()> on_release) const {
  detail::DeviceState& device = *Access::state(*this);
  const uint64_t bytes = detail::checked_bytes(element, count);
  if (bytes == 0) {
    const jit::View none = Access::view(allocate(element, 0, nullptr));
    return Access::make_buffer(
        std::make_shared<detail::BufferOwner>(with_release(none, std::move(on_release))), element);
  }
  if (memory.handle == nullptr) fail(ErrorCode::kInvalidArgument, "cannot adopt a null handle");
  backends::ForeignMemory foreign = value_or_explain(
      device.engine->device->adopt_memory(memory.handle, memory.offset_bytes, bytes),
      "adopt the memory", device);
  if (foreign.offset % alignment != 0) {
    fail(ErrorCode::kInvalidArgument, "cannot adopt memory that is not aligned to ", alignment,
         " bytes");
  }
  return Access::make_buffer(own_foreign(device, std::move(foreign), bytes, std::move(on_release)),
                             element);
}

Buffer<std::byte> Device::adopt_host_bytes(std::span<std::byte> memory) const {
  detail::DeviceState& device = *Access::state(*this);
  if (memory.empty())
    fail(ErrorCode::kInvalidArgument, "cannot adopt an empty range of the host's memory");
  // The engine must outlive the mapping.
  std::pair kept(device.engine, value_or_explain(device.engine->device->map_host_memory(
                                                     memory.data(), memory.size()),
                                                 "reach the host's memory", device));
  std::shared_ptr<detail::BufferOwner> owner =
      own_foreign(device,
                  {std::make_shared<backends::Memory>(backends::DeviceAddress{}),
                   std::bit_cast<uint64_t>(memory.data())},
                  memory.size(), [kept = std::move(kept)] {});
  owner->is_host_visible = true;
  return Access::make_bytes(std::move(owner));
}

Queue Queue::adopt(const Device& device, void* stream, const QueueOptions& options) {
  const std::shared_ptr<detail::DeviceState>& owner = Access::state(device);
  return Queue(QueueState::make(
      owner,
      value_or_explain(owner->engine->device->adopt_stream(stream), "adopt a stream", *owner),
      options));
}

void* Queue::native_stream() {
  absl::StatusOr<void*> stream;
  detail::check(uncaptured("export a stream").submit({}, {}, [&](detail::Executor& executor) {
    stream = executor.stream.raw().share();
    return absl::OkStatus();
  }));
  return value_or_explain(std::move(stream), "export a stream", state().device());
}

NativeMemory Queue::native_memory(const AnyBuffer& buffer) {
  detail::DeviceState& device = uncaptured("export memory").device();
  value_or_explain(device.engine->device->native_context(), "export memory", device);
  const jit::View view = detail::view_for("export", buffer, device);
  detail::Allocation::of(view).mark_exported();
  const detail::ViewUse use{view, true};
  const auto provided = std::make_shared<detail::Completion>();
  detail::check(state().access({&use, 1}, [&](detail::Executor& executor) {
    absl::Status status = executor.stream.use(view).status();
    provided->fence = executor.stream.end_epoch();
    return status;
  }));
  detail::check(state().wait({nullptr, nullptr, {}, provided}));
  return handle_of(device.addresses.publish(view));
}

void detail::check_external(const DeviceState& device, const ExternalUses& uses,
                            const std::function<void(const ExternalStep&)>& callback) {
  value_or_explain(device.engine->device->native_context(), "run an external step", device);
  if (!callback) fail(ErrorCode::kInvalidArgument, "an external step needs a callback");
  for (const std::vector<AnyBuffer>* list : {&uses.reads, &uses.writes}) {
    for (const AnyBuffer& buffer : *list) view_for("run an external step", buffer, device);
  }
}

void detail::run_external(QueueState& queue, const ExternalViews& views,
                          const std::function<void(const ExternalStep&)>& callback) {
  const auto hold_all = [&](Executor& executor) {
    absl::Status status;
    for (const ViewUse& use : views.uses) status.Update(executor.stream.use(use.view).status());
    return status;
  };
  queue.count_batch(1);
  const absl::Cleanup ending = [&] { queue.count_batch(-1); };
  absl::StatusOr<void*> stream;
  check(queue.access(views.uses, [&](Executor& executor) {
    stream = executor.stream.raw().share();
    const absl::Status status = stream.ok() ? executor.stream.raw().check_open() : stream.status();
    return status.ok() ? hold_all(executor) : status;
  }));
  // The callback may have queued work before it threw, so the step counts either way.
  std::exception_ptr thrown;
  absl::Status status = queue.device().engine->device->call_out([&] {
    try {
      for (const ViewUse& use : views.uses) queue.device().addresses.publish(use.view);
      callback(Access::external_step(*stream, views));
    } catch (...) {
      thrown = std::current_exception();
    }
  });
  // Its work ends here, and it may have ended the epoch that held the buffers.
  status.Update(queue.access(views.uses, hold_all));
  if (const auto& transcriber = queue.device().transcriber) {
    for (const ViewUse& use : views.uses) {
      if (use.writes) transcriber->note_changes(queue, {&use.view, 1});
    }
  }
  if (thrown) std::rethrow_exception(thrown);
  check(status);
}

void Queue::external(const ExternalUses& uses,
                     const std::function<void(const ExternalStep&)>& callback) {
  if (const auto recorder = state().recorder()) {
    recorder->external(uses, callback);
    return;
  }
  const std::shared_ptr<QueueState> queue = state_;
  detail::check_external(queue->device(), uses, callback);
  std::vector<detail::ViewUse> views;
  for (const bool writes : {false, true}) {
    for (const AnyBuffer& buffer : writes ? uses.writes : uses.reads)
      views.push_back({Access::view(buffer), writes});
  }
  detail::run_external(*queue, {uses, views}, callback);
}

NativeMemory ExternalStep::memory(const AnyBuffer& buffer) const {
  const jit::View view = Access::view(buffer);
  const auto& [reads, writes] = views_.declared;
  const jit::View* actual = nullptr;
  int64_t offset = 0;
  bool is_exact = false;
  // A declaration of just this view wins, since each has an offset of its own.
  for (size_t i = 0; i < views_.uses.size(); ++i) {
    const jit::View outer = Access::view(i < reads.size() ? reads[i] : writes[i - reads.size()]);
    if (outer.storage != view.storage || !outer.bytes.contains(view.bytes)) continue;
    if (actual != nullptr && outer.bytes != view.bytes) continue;
    if (is_exact && actual->bytes.begin != views_.uses[i].view.bytes.begin) {
      fail(ErrorCode::kInvalidArgument,
           "the external block declared this buffer twice, and the two now differ in their offset");
    }
    actual = &views_.uses[i].view;
    offset = view.bytes.begin - outer.bytes.begin;
    is_exact = outer.bytes == view.bytes;
  }
  if (actual == nullptr)
    fail(ErrorCode::kInvalidArgument, "the external step did not declare this buffer");
  const backends::DeviceAddress start = detail::Allocation::of(*actual).backing().memory->start;
  return handle_of({start.object, start.offset + actual->bytes.begin + offset});
}

}  // namespace sarek
