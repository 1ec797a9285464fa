// CUDA's Driver API and HIP's module API have the same calls under other names, so one stream and
// one device serve both. `Context` says how they differ:
//   api      a struct of the driver's entries, its handle types and its flags;
//   Scope    makes the context current on this thread while it lives, and has a `status`;
//   has_graphs  whether the driver takes a module's functions in a graph;
//   kUpdatesLeak  whether each update of a graph's node takes memory until the graph is destroyed.
#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>

#include "backends/driver/module_launch.h"
#include "backends/signalled_fence.h"

namespace sarek::backends::driver {

template <typename Context>
class ModuleFence final : public Fence {
 public:
  using Api = typename Context::Api;

  explicit ModuleFence(const Context& context) : context_(context) {}
  ModuleFence(const ModuleFence&) = delete;
  ModuleFence& operator=(const ModuleFence&) = delete;

  ~ModuleFence() override {
    const typename Context::Scope scope(context_);
    if (event != nullptr) context_.api.event_destroy(event).IgnoreError();
  }

  bool is_done() override {
    const typename Context::Scope scope(context_);
    return context_.api.event_query.raw(event) != Api::kNotReady;
  }

  absl::Status wait() override {
    const typename Context::Scope scope(context_);
    SAREK_TRY(scope.status);
    return context_.api.event_synchronize(event);
  }

  absl::StatusOr<double> seconds_since(Fence& earlier) override {
    const typename Context::Scope scope(context_);
    float milliseconds = 0;
    SAREK_TRY(context_.api.event_elapsed_time(&milliseconds,
                                              static_cast<ModuleFence&>(earlier).event, event));
    return milliseconds / 1e3;
  }

  typename Api::Event event = nullptr;

 private:
  const Context& context_;
};

template <typename Context>
class ModuleStream final : public Stream {
 public:
  using Api = typename Context::Api;

  ModuleStream(const Context& context, typename Api::Stream stream, bool is_own)
      : context_(context),
        api_(context.api),
        stream_(stream),
        is_own_(is_own),
        is_shared_(!is_own) {}
  ModuleStream(const ModuleStream&) = delete;
  ModuleStream& operator=(const ModuleStream&) = delete;

  ~ModuleStream() override {
    const typename Context::Scope scope(context_);
    if (is_own_) api_.stream_destroy(stream_).IgnoreError();
  }

  absl::Status submit(const Dispatch& dispatch) override {
    const ir::Geometry& shape = dispatch.geometry;
    SAREK_TRY(Context::check(shape));
    const ModuleCode<Context>& code = ModuleCode<Context>::of(dispatch);
    SAREK_TRY(renew_banks(dispatch));
    for_each_written(dispatch, note_write);
    const auto launch = [&](const auto& call, auto... arguments) {
      return enqueue(call, code.function, shape.groups[0], shape.groups[1], shape.groups[2],
                     shape.threads[0], shape.threads[1], shape.threads[2], shape.shared_bytes,
                     stream_, arguments...);
    };
    // Where the driver has no such call, the target admits no such kernel.
    if constexpr (requires { api_.launch_cooperatively; }) {
      if (code.is_cooperative) return launch(api_.launch_cooperatively, arguments_.list(dispatch));
    }
    return launch(api_.launch_kernel, nullptr, arguments_.pack(dispatch));
  }

  std::unique_ptr<Recording> record(std::span<const Dispatch> dispatches) override {
    // A graph costs about as much to start as one launch. Between two external steps there are
    // seldom more than two or three.
    constexpr size_t kFewestLaunches = 2;
    if (!context_.has_graphs || dispatches.size() < kFewestLaunches) return nullptr;
    const typename Context::Scope scope(context_);
    auto graph = std::make_unique<ModuleGraph<Context>>(context_);
    return scope.status.ok() && graph->build(dispatches).ok() ? std::move(graph) : nullptr;
  }

  // HIP may start a graph node by node, so a failure does not mean that nothing runs.
  absl::StatusOr<size_t> replay(Recording& recording,
                                std::span<const Dispatch> dispatches) override {
    auto& graph = static_cast<ModuleGraph<Context>&>(recording);
    const typename Context::Scope scope(context_);
    if (!scope.status.ok() || !refuse_capture().ok() || !graph.update(dispatches) ||
        !renew_banks(dispatches))
      return 0;
    for (const Dispatch& dispatch : dispatches) for_each_written(dispatch, note_write);
    settled_ = nullptr;
    SAREK_TRY(api_.graph_launch(graph.executable(), stream_));
    return dispatches.size();
  }

  absl::Status clear(Memory& memory, uint64_t bytes) override {
    note_write(memory);
    return enqueue(api_.memset_async, address(memory, 0), 0, bytes, stream_);
  }

  absl::Status write(Memory& to, uint64_t offset, HostRange from) override {
    note_write(to);
    return enqueue(api_.copy_to_device_async, address(to, offset), from.bytes.data(),
                   from.bytes.size(), stream_);
  }

  absl::Status read(Memory& from, uint64_t offset, HostRange to) override {
    return enqueue(api_.copy_to_host_async, to.bytes.data(), address(from, offset), to.bytes.size(),
                   stream_);
  }

  absl::Status wait(Fence& fence) override {
    const auto* recorded = dynamic_cast<ModuleFence<Context>*>(&fence);
    return recorded != nullptr ? enqueue(api_.stream_wait_event, stream_, recorded->event, 0U)
                               : absl::OkStatus();
  }

  // No event can be recorded once the stream's other users capture it, so one is kept ready.
  void flush() override {
    if (!is_shared_) return;
    const typename Context::Scope scope(context_);
    if (refuse_capture().ok()) settled_ = mark(false).value_or(nullptr);
  }

  std::shared_ptr<Fence> end_epoch(bool timed) override {
    const typename Context::Scope scope(context_);
    absl::Status status = scope.status.ok() ? refuse_capture() : scope.status;
    if (absl::IsFailedPrecondition(status) && settled_ != nullptr)
      return timed ? std::make_shared<SignalledFence>(after(*settled_, status)) : settled_;
    if (status.ok()) {
      absl::StatusOr<std::shared_ptr<Fence>> fence = mark(timed);
      if (fence.ok()) return settled_ = *std::move(fence);
      status = fence.status();
    }
    const absl::Status fault = api_.synchronize_all();
    return std::make_shared<SignalledFence>(absl::IsAborted(fault) ? fault : status);
  }

  absl::StatusOr<void*> share() override {
    is_shared_ = true;
    if (settled_ == nullptr) flush();
    return static_cast<void*>(stream_);
  }

  absl::Status check_open() override {
    const typename Context::Scope scope(context_);
    return scope.status.ok() ? refuse_capture() : scope.status;
  }

 private:
  static typename Api::Address address(const Memory& memory, uint64_t offset) {
    return std::bit_cast<typename Api::Address>(memory.start.offset + offset);
  }

  static void for_each_written(const Dispatch& dispatch, const auto& function) {
    for (const ir::VarId id : ModuleCode<Context>::of(dispatch).written) {
      if (Memory* memory = dispatch.bindings[id].memory) function(*memory);
    }
  }

  absl::Status renew_banks([[maybe_unused]] const Dispatch& dispatch) {
    if constexpr (requires { api_.module_get_global; }) {
      const ConstantBanks& banks = ModuleCode<Context>::of(dispatch).banks;
      if (!banks.empty())
        return banks.renew(dispatch, id_, [&](uint64_t to, uint64_t from, uint64_t bytes) {
          return enqueue(api_.copy_async, to, from, bytes, stream_);
        });
    }
    return absl::OkStatus();
  }

  // For a graph. Returns false if that fails, or if a bank would have to be renewed within it.
  bool renew_banks(std::span<const Dispatch> dispatches) {
    std::vector<const Memory*> written;  // So far, of those that have copies.
    for (const Dispatch& dispatch : dispatches) {
      if (!renew_banks(dispatch).ok()) return false;
    }
    for (const Dispatch& dispatch : dispatches) {
      const auto is_copied = [&](const Memory* memory) {
        return ModuleCode<Context>::of(dispatch).banks.copies(dispatch, memory);
      };
      if (std::ranges::any_of(written, is_copied)) return false;
      for_each_written(dispatch, [&](const Memory& memory) {
        if (memory.version != 0 && std::ranges::count(written, &memory) == 0)
          written.push_back(&memory);
      });
    }
    return true;
  }

  static absl::Status after(Fence& fence, const absl::Status& error) {
    absl::Status status = fence.wait();
    status.Update(error);
    return status;
  }

  // A graph would replay the work after its buffers have gone, and behind the back of the window.
  absl::Status refuse_capture() const {
    auto capture = Api::kNotCapturing;
    const auto result =
        is_shared_ ? api_.stream_is_capturing.raw(stream_, &capture) : Api::kSuccess;
    // The default stream would join the capture of any stream that waits for it.
    if (result != Api::kCaptureImplicit && capture == Api::kNotCapturing)
      return api_.stream_is_capturing.check(result);
    return absl::FailedPreconditionError(
        "its stream is being captured into a graph, which Sarek does not join");
  }

  template <typename Call, typename... Arguments>
  absl::Status enqueue(const Call& call, Arguments... arguments) {
    const typename Context::Scope scope(context_);
    SAREK_TRY(scope.status);
    SAREK_TRY(refuse_capture());
    settled_ = nullptr;
    return call(arguments...);
  }

  absl::StatusOr<std::shared_ptr<Fence>> mark(bool timed) {
    auto fence = std::make_shared<ModuleFence<Context>>(context_);
    SAREK_TRY(api_.event_create(&fence->event, timed ? 0U : Api::kEventWithoutTiming));
    SAREK_TRY(api_.event_record(fence->event, stream_));
    return fence;
  }

  const Context& context_;
  const Api& api_;
  const typename Api::Stream stream_;
  const uint64_t id_ = next_version();
  const bool is_own_;
  bool is_shared_;
  // Follows all of Sarek's work on the stream. Null if there is no such fence.
  std::shared_ptr<Fence> settled_ = std::make_shared<SignalledFence>(absl::OkStatus());
  PackedArguments<Context> arguments_;
};

}  // namespace sarek::backends::driver
