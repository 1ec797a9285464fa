// A launch whose error comes back, so that a library need not clear the program's last one.
#pragma once

#include <type_traits>

template <typename... Parameters>
cudaError_t launch_on(cudaStream_t stream, void (*kernel)(Parameters...), dim3 grid, dim3 block,
                      std::type_identity_t<Parameters>... arguments) {
  void* all[] = {&arguments...};
  return cudaLaunchKernel(kernel, grid, block, all, 0, stream);
}

inline unsigned blocks_for(size_t count, unsigned threads) {
  return (count + threads - 1) / threads;
}
