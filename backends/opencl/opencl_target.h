#pragma once

#include "backends/opencl/api.h"
#include "backends/opencl/emit_opencl.h"

namespace sarek::backends::opencl {

// OpenCL has no compiler apart from a driver, so this target needs a context. That must outlive it.
class OpenClTarget final : public Target {
 public:
  static absl::StatusOr<std::unique_ptr<OpenClTarget>> make(const Context& context);

  const TargetInfo& info() const override { return info_; }
  absl::Status admit(const ir::Kernel& kernel, const ir::Features& features) const override;
  Variant variant_for(const ir::Geometry& geometry, LaunchFacts facts) const override;
  absl::StatusOr<Binary> compile(const ir::Kernel& kernel,
                                 const CompileOptions& options) const override;

  // For a program made from a binary, which wants the options that it was compiled with.
  absl::Status build(cl_program program, const ir::Kernel& kernel) const;
  const Traits& traits() const { return traits_; }

 private:
  explicit OpenClTarget(const Context& context) : context_(context) {}

  const Context& context_;
  TargetInfo info_;
  Traits traits_;
};

}  // namespace sarek::backends::opencl
