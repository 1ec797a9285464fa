// A stream of NVIDIA's driver, used as a program without Sarek would use it. Failures throw.
#pragma once

#include <cuda.h>

#include <functional>
#include <memory>
#include <string>

#include "backends/driver/library.h"
#include "benchmarks/timing.h"

namespace sarek::benchmarks {

// The driver is loaded at run time, so that the harness also starts where there is none.
struct DriverCalls {
  absl::Status explain(const std::string& call, int result) const;

  backends::driver::Library library;
  SAREK_ENTRY(error_name, cuGetErrorName);
  SAREK_ENTRY(init, cuInit);
  SAREK_ENTRY(device_get, cuDeviceGet);
  SAREK_ENTRY(retain_primary, cuDevicePrimaryCtxRetain);
  SAREK_ENTRY(release_primary, cuDevicePrimaryCtxRelease);
  SAREK_ENTRY(push_context, cuCtxPushCurrent);
  SAREK_ENTRY(pop_context, cuCtxPopCurrent);
  SAREK_ENTRY(module_load, cuModuleLoadData);
  SAREK_ENTRY(module_unload, cuModuleUnload);
  SAREK_ENTRY(module_get_function, cuModuleGetFunction);
  SAREK_ENTRY(allocate, cuMemAlloc);
  SAREK_ENTRY(free, cuMemFree);
  SAREK_ENTRY(launch, cuLaunchKernel);
  SAREK_ENTRY(fill_bytes, cuMemsetD8Async);
  SAREK_ENTRY(copy, cuMemcpyDtoDAsync);
  SAREK_ENTRY(upload, cuMemcpyHtoDAsync);
  SAREK_ENTRY(read, cuMemcpyDtoHAsync);
  SAREK_ENTRY(stream_create, cuStreamCreate);
  SAREK_ENTRY(stream_destroy, cuStreamDestroy);
  SAREK_ENTRY(stream_wait, cuStreamSynchronize);
  SAREK_ENTRY(begin_capture, cuStreamBeginCapture);
  SAREK_ENTRY(end_capture, cuStreamEndCapture);
  SAREK_ENTRY(graph_instantiate, cuGraphInstantiateWithFlags);
  SAREK_ENTRY(graph_launch, cuGraphLaunch);
  SAREK_ENTRY(graph_destroy, cuGraphDestroy);
  SAREK_ENTRY(executable_destroy, cuGraphExecDestroy);
};

void must(const absl::Status& status);

// While it lives, the device's primary context is current on the thread that made it. It must
// outlive whatever is made with it.
class CudaStream {
 public:
  explicit CudaStream(int ordinal);
  ~CudaStream();
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;

  CUstream handle() const { return handle_; }
  void finish() const { must(calls.stream_wait(handle_)); }

  // Captures what `work` queues here. The result launches that as a graph, and waits.
  Pass as_graph(const std::function<void()>& work) const;

  const DriverCalls& calls;

 private:
  CUdevice device_ = 0;
  CUstream handle_ = nullptr;
};

}  // namespace sarek::benchmarks
