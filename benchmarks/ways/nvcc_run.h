// A program file run from nvcc's build of its sources, by the driver's calls alone.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "benchmarks/contents.h"
#include "benchmarks/ways/nvcc_kernels.h"

namespace sarek::benchmarks {

// It takes launches, copies, and fills with zeros. Their arguments are views, `int`, `unsigned`,
// `float`, and structs of those views and `int`, each of which must hold a view. The constructor
// throws at other steps and types.
class NvccRun {
 public:
  NvccRun(const CudaStream& stream, cli::Program program);

  // Temporaries get zeros.
  void upload(const Contents& contents) const;
  Contents read() const;

  // These two only queue the work.
  void issue(size_t step) const { actions_[step](); }
  void issue_all() const;

  size_t steps() const { return actions_.size(); }

 private:
  using Action = std::function<void()>;

  CUdeviceptr address_of(size_t buffer) const { return *addresses_[buffer]; }
  size_t size_of(size_t buffer) const;
  void append(cli::Bytes& bytes, const cli::Program::Value& value, const std::string& type) const;
  Action prepare(const cli::Program::Launch& launch) const;
  Action prepare(const cli::Program::Step& step) const;

  const CudaStream& stream_;
  const cli::Program program_;
  const NvccKernels kernels_;
  std::vector<std::shared_ptr<const CUdeviceptr>> addresses_;
  std::vector<Action> actions_;  // One per step.
};

}  // namespace sarek::benchmarks
