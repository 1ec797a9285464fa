#include "runtime/compat/opencl/command_queue.h"

#include <chrono>

namespace sarek::opencl {
namespace {

void raise_to(std::atomic<uint64_t>& value, uint64_t least) {
  for (uint64_t known = value; known < least && !value.compare_exchange_weak(known, least);)
    continue;
}

cl_command_queue create_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties flags,
                              std::vector<cl_queue_properties> properties) {
  Context& owner = find<Context>(context);
  check_device(device);
  constexpr cl_command_queue_properties kOnHost =
      CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
  constexpr cl_command_queue_properties kOnDevice = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
  require((flags & ~(kOnHost | kOnDevice)) == 0, CL_INVALID_VALUE, "a queue has no such flag");
  require((flags & kOnDevice) == 0, CL_INVALID_QUEUE_PROPERTIES,
          "there are no queues on the device");
  return make<CommandQueue>(owner, flags, std::move(properties))->hand_out();
}

}  // namespace

cl_ulong profiling_time() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

CommandQueue::CommandQueue(Context& owner, cl_command_queue_properties its_flags,
                           std::vector<cl_queue_properties> given)
    : context(&owner),
      flags(its_flags),
      properties(std::move(given)),
      own(owner.device.device, {.is_patient = true}) {
  if (is_profiled()) {
    origin = own.timestamp();
    origin->wait();
    origin_time = profiling_time();
  }
  const std::lock_guard lock(context->mutex);
  context->queues.push_back(this);
}

// A buffer's destructor callback must find the queue for as long as it has work.
CommandQueue::~CommandQueue() {
  serve([&] { finish(); }, "clReleaseCommandQueue");
  const std::lock_guard lock(context->mutex);
  std::erase(context->queues, this);
}

// One queue's hold on a callback. Whoever gives it up second waits for the first.
class CommandQueue::Share {
 public:
  explicit Share(std::shared_ptr<void> turn) : turn_(std::move(turn)) {}

  void give_up() {
    const std::lock_guard lock(mutex_);
    std::exchange(turn_, nullptr);
  }

 private:
  std::recursive_mutex mutex_;  // The callback may release the queue.
  std::shared_ptr<void> turn_;
};

void CommandQueue::after_all_work(Context& context, std::function<void()> callback) {
  // Whoever is the last to let go of it calls it.
  const std::shared_ptr<void> turn(nullptr,
                                   [call = std::move(callback)](void* /*none*/) { call(); });
  const std::lock_guard lock(context.mutex);
  for (CommandQueue* queue : context.queues) {
    if (queue->finished_ == queue->submitted_) continue;
    const auto share = std::make_shared<Share>(turn);
    while (!queue->shares_.empty() && queue->shares_.front().expired()) queue->shares_.pop_front();
    queue->shares_.push_back(share);
    queue->watcher.add(queue->own.record(),
                       [share](const Error* /*failure*/) { share->give_up(); });
  }
}

void CommandQueue::report(const Error& error) {
  if (error.code() == ErrorCode::kFault || error.code() == ErrorCode::kCompile) {
    if (failed_through_ == 0) sound_through_ = promised_.load();
    raise_to(failed_through_, submitted_);
  }
  context->report(error.what());
}

void CommandQueue::promise(uint64_t number) { raise_to(promised_, number); }

// A mark costs half as much as a launch. Where launches come so quickly that this matters, one ends
// where the next starts.
sarek::Event CommandQueue::mark_start(cl_ulong now) {
  constexpr cl_ulong kBackToBack = 2000;
  if (const std::lock_guard lock(mark_mutex_);
      last_mark_ && last_marked_ == submitted_ && now - last_marked_at_ < kBackToBack)
    return *std::exchange(last_mark_, std::nullopt);
  return own.mark();
}

sarek::Event CommandQueue::mark_end(uint64_t number, cl_ulong now) {
  sarek::Event mark = own.mark();
  const std::lock_guard lock(mark_mutex_);
  std::tie(last_mark_, last_marked_, last_marked_at_) = std::tie(mark, number, now);
  return mark;
}

void CommandQueue::finish() {
  std::unique_lock lock(context->mutex);
  if (!held.empty()) {
    const Watcher::Demand demand;
    context->event_resolved.wait(
        lock, [&, last = held_so_far] { return held.empty() || held.begin()->first > last; });
  }
  const std::vector<std::weak_ptr<Share>> due(shares_.begin(), shares_.end());
  lock.unlock();
  const uint64_t number = submitted_;
  try {
    own.finish();
  } catch (const Error& error) {
    report(error);
    throw;
  }
  promise(number);
  raise_to(finished_, number);
  for (const std::weak_ptr<Share>& weak : due) {
    if (const std::shared_ptr<Share> share = weak.lock()) share->give_up();
  }
}

extern "C" {

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties flags, cl_int* code) {
  return serve(code, [&] { return create_queue(context, device, flags, {}); });
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties* given,
                                                    cl_int* code) {
  return serve(code, [&] {
    std::vector<cl_queue_properties> properties = copy_of_properties(given);
    std::optional<cl_command_queue_properties> flags;
    bool has_size = false;
    for (size_t at = 0; at + 1 < properties.size(); at += 2) {
      const bool is_flags = properties[at] == CL_QUEUE_PROPERTIES;
      require(is_flags ? !flags : properties[at] == CL_QUEUE_SIZE, CL_INVALID_VALUE,
              "a queue has no such property, or it is given twice");
      if (is_flags) flags = properties[at + 1];
      has_size |= !is_flags;
    }
    require(!has_size || (flags.value_or(0) & CL_QUEUE_ON_DEVICE) != 0, CL_INVALID_VALUE,
            "only a queue on the device has a size");
    return create_queue(context, device, flags.value_or(0), std::move(properties));
  });
}

cl_int clRetainCommandQueue(cl_command_queue queue) {
  return serve([&] { find<CommandQueue>(queue).retain(); });
}

cl_int clReleaseCommandQueue(cl_command_queue queue) {
  return serve([&] { find<CommandQueue>(queue).release(); });
}

cl_int clGetCommandQueueInfo(cl_command_queue handle, cl_command_queue_info name, size_t room,
                             void* to, size_t* size) {
  return serve([&] {
    const CommandQueue& queue = find<CommandQueue>(handle);
    const Answer answer{room, to, size};
    switch (name) {
      case CL_QUEUE_CONTEXT: return answer.value<cl_context>(queue.context->handle());
      case CL_QUEUE_DEVICE: return answer.value<cl_device_id>(device_handle());
      case CL_QUEUE_REFERENCE_COUNT: return answer.value<cl_uint>(queue.retained());
      case CL_QUEUE_PROPERTIES: return answer.value<cl_command_queue_properties>(queue.flags);
      case CL_QUEUE_PROPERTIES_ARRAY: return answer.list(queue.properties);
      case CL_QUEUE_DEVICE_DEFAULT: return answer.value<cl_command_queue>(nullptr);
      case CL_QUEUE_SIZE: fail(CL_INVALID_COMMAND_QUEUE, "only a queue on the device has a size");
      default: refuse_query(name);
    }
  });
}

// Whatever the host could be waiting for is issued in time anyway, so this need not end a fusion.
cl_int clFlush(cl_command_queue queue) {
  return serve([&] { find<CommandQueue>(queue); });
}

cl_int clFinish(cl_command_queue queue) {
  return serve([&] { find<CommandQueue>(queue).finish(); });
}

}  // extern "C"

}  // namespace sarek::opencl
