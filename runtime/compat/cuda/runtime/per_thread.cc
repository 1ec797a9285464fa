// The calls' twins for --default-stream per-thread, to which the headers rename them.
#include "runtime/compat/cuda/runtime/context.h"

namespace sarek::cuda {

template <auto kCall>
struct Twin;
template <typename Result, typename... Arguments, Result (*kCall)(Arguments...)>
struct Twin<kCall> {
  static Result call(Arguments... arguments) {
    const PerThreadDefault scope;
    return kCall(arguments...);
  }
};

}  // namespace sarek::cuda

// A resolver is how a function gets a template's instance for its body.
#define SAREK_TWIN(name)                                                                   \
  extern "C" decltype(&(name)) resolve_##name() { return &sarek::cuda::Twin<name>::call; } \
  extern "C" __attribute__((ifunc("resolve_" #name))) decltype(name) name##_ptsz;
SAREK_CUDA_STREAM_CALLS(SAREK_TWIN)
