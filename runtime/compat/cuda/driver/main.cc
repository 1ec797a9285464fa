#include <iostream>

#include "runtime/compat/cuda/driver/build.h"

int main(int argc, char** argv) {
  using sarek::cuda::Request;
  try {
    const Request request = sarek::cuda::parse_command_line({argv + 1, argv + argc});
    if (request.phase == Request::Phase::kHelp) {
      std::cout << "usage: sarek-nvcc [OPTION...] FILE...\n"
                   "Builds CUDA programs that run through Sarek. The manual's cuda.md says more.\n"
                   "It takes these of nvcc's options:\n"
                << sarek::cuda::list_options();
    } else if (request.phase == Request::Phase::kVersion) {
      std::cout << "sarek-nvcc " SAREK_VERSION
                   " is Sarek's compiler driver, not NVIDIA's. Build tools look for these lines:\n"
                << "nvcc: NVIDIA (R) Cuda compiler driver\nCuda compilation tools, release "
                << sarek::cuda::kCudaMajor << ".0, V" << sarek::cuda::kCudaMajor << ".0.0\n";
    } else if (!sarek::cuda::build(request)) {
      return 1;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "sarek-nvcc: error: " << error.what() << '\n';
    return 1;
  }
}
