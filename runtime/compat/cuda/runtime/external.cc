#include "runtime/compat/cuda/external.h"

#include <bit>

#include "runtime/compat/cuda/runtime/allocations.h"

namespace sarek::cuda {
namespace {

void add_buffers(const Context& context, const std::vector<const void*>& pointers,
                 std::vector<AnyBuffer>& buffers) {
  for (const void* pointer : pointers) {
    // The library judges a null one.
    if (pointer != nullptr)
      buffers.push_back(context.device.find(std::bit_cast<uint64_t>(pointer)));
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
bool __cudaSarekIsOnNvidia(cudaStream_t stream) {
  bool is_so = false;
  serve(
      [&] { is_so = Context::find_stream(stream).context.device.info().compute_capability != 0; });
  return is_so;
}

cudaError_t __cudaSarekRunExternal(cudaStream_t handle, const ExternalWork& work) {
  return serve([&] {
    Stream& stream = Context::find_stream(handle);
    claim_managed_variables(stream.context);
    ExternalUses uses;
    add_buffers(stream.context, work.reads, uses.reads);
    add_buffers(stream.context, work.writes, uses.writes);
    const auto run = [uses, work, &context = stream.context](Queue& queue) {
      const ExternalUses all =
          work.follows_pointers ? ExternalUses{{}, all_buffers(context)} : uses;
      std::string refusal;
      queue.external(all, [&](const ExternalStep& step) { refusal = work.run(step.stream()); });
      if (!refusal.empty()) fail(cudaErrorUnknown, refusal);
    };
    stream.add({run, false});
  });
}
// NOLINTEND(readability-identifier-naming)

}  // namespace sarek::cuda
