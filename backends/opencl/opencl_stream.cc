#include "backends/opencl/opencl_stream.h"

#include <utility>

#include "backends/driver/cut_loops.h"
#include "backends/opencl/opencl_code.h"
#include "backends/signalled_fence.h"

namespace sarek::backends::opencl {
namespace {

class OpenClFence final : public Fence {
 public:
  OpenClFence(const Api& api, cl_event marker, absl::Status fault)
      : event(marker, api.release_event.raw), api_(api), fault_(std::move(fault)) {}

  bool is_done() override { return state() <= CL_COMPLETE; }

  absl::Status wait() override {
    cl_event own = event.get();
    const absl::Status status = api_.wait_for_events(1U, &own);
    if (status.ok()) return fault_;
    const cl_int cause = state();
    return absl::AbortedError(cause < 0
                                  ? Api::explain(std::string(status.message()), cause).message()
                                  : status.message());
  }

  absl::StatusOr<double> seconds_since(Fence& earlier) override {
    Reader read;
    const auto end_of = [&](OpenClFence& fence) {
      return read.value<cl_ulong>(api_.event_profile, fence.event.get(), CL_PROFILING_COMMAND_END);
    };
    const auto nanoseconds =
        static_cast<int64_t>(end_of(*this) - end_of(static_cast<OpenClFence&>(earlier)));
    SAREK_TRY(read.status);
    return static_cast<double>(nanoseconds) / 1e9;
  }

  const Owned<cl_event> event;

 private:
  // CL_COMPLETE if the driver cannot tell, so that a wait reports why.
  cl_int state() const {
    return Reader().value<cl_int>(api_.event_info, event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
  }

  const Api& api_;
  const absl::Status fault_;
};

class OpenClStream final : public Stream {
 public:
  OpenClStream(const Context& context, Owned<cl_command_queue> queue)
      : context_(context), api_(context.api), queue_(std::move(queue)) {}

  absl::Status submit(const Dispatch& dispatch) override {
    const auto& code = *static_cast<const OpenClCode*>(dispatch.code);
    return code.reports_cut_loops ? run_guarded(code, dispatch)
                                  : code.enqueue(queue_.get(), dispatch, nullptr);
  }

  // The pool's blocks are long enough for the rounding.
  absl::Status clear(Memory& memory, uint64_t bytes) override {
    const std::array<cl_uint, 16> zeros = {};
    return api_.enqueue_fill(queue_.get(), buffer_of(&memory), zeros.data(), sizeof(zeros),
                             size_t{0}, (bytes + sizeof(zeros) - 1) / sizeof(zeros) * sizeof(zeros),
                             0U, nullptr, nullptr);
  }

  absl::Status write(Memory& to, uint64_t offset, HostRange from) override {
    return api_.enqueue_write(queue_.get(), buffer_of(&to), CL_FALSE, offset, from.bytes.size(),
                              from.bytes.data(), 0U, nullptr, nullptr);
  }

  absl::Status read(Memory& from, uint64_t offset, HostRange to) override {
    return api_.enqueue_read(queue_.get(), buffer_of(&from), CL_FALSE, offset, to.bytes.size(),
                             to.bytes.data(), 0U, nullptr, nullptr);
  }

  absl::Status wait(Fence& fence) override {
    const auto* marked = dynamic_cast<OpenClFence*>(&fence);
    if (marked == nullptr) return absl::OkStatus();
    cl_event event = marked->event.get();
    return api_.enqueue_barrier(queue_.get(), 1U, &event, nullptr);
  }

  void flush() override { fault_.Update(api_.flush(queue_.get())); }

  // Another queue may wait for an event only once its own has been flushed.
  std::shared_ptr<Fence> end_epoch(bool /*timed*/) override {
    cl_event marker = nullptr;
    if (const absl::Status status = api_.enqueue_marker(queue_.get(), 0U, nullptr, &marker);
        !status.ok()) {
      api_.finish.raw(queue_.get());
      return std::make_shared<SignalledFence>(status);
    }
    flush();
    return std::make_shared<OpenClFence>(api_, marker, std::exchange(fault_, absl::OkStatus()));
  }

  absl::StatusOr<void*> share() override { return static_cast<void*>(queue_.get()); }

 private:
  // Such a driver is a processor's, so little is lost by waiting for each launch.
  absl::Status run_guarded(const OpenClCode& code, const Dispatch& dispatch) {
    cl_uint was_cut = 0;
    const auto report = create(api_.create_buffer, api_.release_memory, context_.context.get(),
                               cl_mem_flags{CL_MEM_COPY_HOST_PTR}, sizeof was_cut, &was_cut);
    SAREK_TRY(report.status());
    SAREK_TRY(code.enqueue(queue_.get(), dispatch, report->get()));
    fault_.Update(api_.enqueue_read(queue_.get(), report->get(), CL_TRUE, size_t{0}, sizeof was_cut,
                                    &was_cut, 0U, nullptr, nullptr));
    if (was_cut != 0) fault_.Update(driver::cut_loop_error(code.name, "OpenCL driver"));
    return absl::OkStatus();
  }

  const Context& context_;
  const Api& api_;
  const Owned<cl_command_queue> queue_;
  absl::Status fault_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(const Context& context, Owned<cl_command_queue> queue) {
  return std::make_unique<OpenClStream>(context, std::move(queue));
}

}  // namespace sarek::backends::opencl
