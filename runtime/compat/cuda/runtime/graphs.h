// Graphs, and the capture of streams into them. A graph runs its nodes in one order that its edges
// allow, and leaves it to the planner to find what is independent.
#pragma once

#include <memory>
#include <vector>

#include "runtime/compat/cuda/runtime/context.h"

namespace sarek::cuda {

// The streams that are being captured into one graph. table_mutex() guards it.
struct Capture {
  void add(Operation operation);
  // The capture will end with an error, too.
  [[noreturn]] void invalidate(cudaError_t code, const char* cause);

  std::vector<Stream*> streams;  // The first began it. Empty once it has ended.
  std::vector<Operation> operations = {};
  bool is_valid = true;
};

// With table_mutex(). The stream has waited for an event of the capture.
void join_capture(Stream& stream, const std::shared_ptr<Capture>& capture);

// The first is told of a fault before it, and the second is then skipped.
Operation make_host_call(Context& context, std::function<void(cudaError_t)> function);
Operation make_host_call(Context& context, cudaHostFn_t function, void* data);

}  // namespace sarek::cuda
