// The kernels that nvcc has made of a program's sources. Nothing of Sarek's has read those.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "benchmarks/ways/cuda_stream.h"

namespace sarek::benchmarks {

struct NvccKernel {
  CUfunction function;
  std::vector<std::string> parameter_types;  // As C++ spells them.
};

class NvccKernels {
 public:
  // Beside each SOURCE lies SOURCE.ptx, which names its kernels. SOURCE.cubin is what runs, and
  // where there is none, the PTX.
  NvccKernels(const CudaStream& stream, const std::vector<std::filesystem::path>& sources);

  // By its name in the source, which must not be a template's or be overloaded.
  const NvccKernel& operator[](const std::string& name) const;

 private:
  std::vector<std::shared_ptr<CUmod_st>> modules_;
  std::map<std::string, NvccKernel> kernels_;
};

}  // namespace sarek::benchmarks
