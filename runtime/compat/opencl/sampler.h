// A sampler object is the value that a kernel gets for it.
#pragma once

#include "runtime/compat/opencl/context.h"

namespace sarek::opencl {

// It never changes.
class Sampler final : public ObjectOf<cl_sampler, CL_INVALID_SAMPLER> {
 public:
  Sampler(Context& owner, cl_ulong normalises, cl_ulong its_addressing, cl_ulong its_filter,
          std::vector<cl_sampler_properties> given);

  const Ref<Context> context;
  const cl_addressing_mode addressing;
  const cl_filter_mode filter;
  const std::vector<cl_sampler_properties> properties;
  const sarek::Sampler own;
};

}  // namespace sarek::opencl
