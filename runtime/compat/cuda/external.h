// How the toolkit's libraries have a vendor's library work between the program's launches. It is
// not installed, and may change with each release.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <string>
#include <vector>

namespace sarek::cuda {

struct ExternalWork {
  // Each stands for its whole allocation. What is written may be read, too.
  std::vector<const void*> reads;
  std::vector<const void*> writes;
  bool follows_pointers = false;  // So it may touch any allocation.
  // Queues it on the CUstream, whose context is current, or says why not. A graph calls it at
  // each launch.
  std::function<std::string(void* stream)> run;
};

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
bool __cudaSarekIsOnNvidia(cudaStream_t stream);
cudaError_t __cudaSarekRunExternal(cudaStream_t handle, const ExternalWork& work);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace sarek::cuda
