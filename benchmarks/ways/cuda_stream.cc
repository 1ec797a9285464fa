#include "benchmarks/ways/cuda_stream.h"

#include "runtime/cli/failure.h"

namespace sarek::benchmarks {
namespace {

const DriverCalls& load_driver() {
  const auto calls = backends::driver::load_once<DriverCalls>(
      [] { return std::vector<std::string>{"libcuda.so.1"}; }, "NVIDIA's driver");
  must(calls.status());
  return **calls;
}

}  // namespace

absl::Status DriverCalls::explain(const std::string& call, int result) const {
  const char* name = nullptr;
  const bool is_known = error_name.raw(static_cast<CUresult>(result), &name) == CUDA_SUCCESS;
  return absl::InternalError(
      absl::StrCat(call, ": ", is_known ? name : "error", " (", result, ")"));
}

void must(const absl::Status& status) {
  if (!status.ok()) cli::fail(status.message());
}

CudaStream::CudaStream(int ordinal) : calls(load_driver()) {
  CUcontext context = nullptr;
  must(calls.init(0U));
  must(calls.device_get(&device_, ordinal));
  must(calls.retain_primary(&context, device_));
  must(calls.push_context(context));
  must(calls.stream_create(&handle_, CU_STREAM_NON_BLOCKING));
}

CudaStream::~CudaStream() {
  CUcontext popped = nullptr;
  calls.stream_destroy.raw(handle_);
  calls.pop_context.raw(&popped);
  calls.release_primary.raw(device_);
}

Pass CudaStream::as_graph(const std::function<void()>& work) const {
  CUgraph graph = nullptr;
  // Relaxed, so that no other thread of the process can spoil the capture.
  must(calls.begin_capture(handle_, CU_STREAM_CAPTURE_MODE_RELAXED));
  std::exception_ptr failure;
  try {
    work();
  } catch (const std::exception&) {
    failure = std::current_exception();  // The capture has to end all the same.
  }
  const absl::Status ended = calls.end_capture(handle_, &graph);
  const std::unique_ptr<CUgraph_st, decltype(&cuGraphDestroy)> captured(graph,
                                                                        calls.graph_destroy.raw);
  if (failure) std::rethrow_exception(failure);
  must(ended);
  CUgraphExec handle = nullptr;
  must(calls.graph_instantiate(&handle, graph, 0ULL));
  return
      [this, executable = std::shared_ptr<CUgraphExec_st>(handle, calls.executable_destroy.raw)] {
        must(calls.graph_launch(executable.get(), handle_));
        finish();
      };
}

}  // namespace sarek::benchmarks
