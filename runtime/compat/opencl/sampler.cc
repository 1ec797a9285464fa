#include "runtime/compat/opencl/sampler.h"

#include <map>

namespace sarek::opencl {
namespace {

sarek::Sampler sampler_of(cl_ulong normalises, cl_ulong addressing, cl_ulong filter) {
  require(normalises <= CL_TRUE && addressing >= CL_ADDRESS_NONE &&
              addressing <= CL_ADDRESS_MIRRORED_REPEAT &&
              (filter == CL_FILTER_NEAREST || filter == CL_FILTER_LINEAR),
          CL_INVALID_VALUE, "a sampler has no such mode");
  const auto along =
      static_cast<Addressing>(addressing - CL_ADDRESS_NONE);  // They are in the same order.
  return {filter == CL_FILTER_LINEAR ? Filter::kLinear : Filter::kNearest,
          {along, along, along},
          normalises == CL_TRUE};
}

}  // namespace

Sampler::Sampler(Context& owner, cl_ulong normalises, cl_ulong its_addressing, cl_ulong its_filter,
                 std::vector<cl_sampler_properties> given)
    : context(&owner),
      addressing(its_addressing),
      filter(its_filter),
      properties(std::move(given)),
      own(sampler_of(normalises, its_addressing, its_filter)) {}

extern "C" {

cl_sampler clCreateSampler(cl_context context, cl_bool normalises, cl_addressing_mode addressing,
                           cl_filter_mode filter, cl_int* code) {
  return serve(code, [&] {
    return make<Sampler>(find<Context>(context), normalises, addressing, filter,
                         std::vector<cl_sampler_properties>())
        ->hand_out();
  });
}

cl_sampler clCreateSamplerWithProperties(cl_context context, const cl_sampler_properties* given,
                                         cl_int* code) {
  return serve(code, [&] {
    Context& owner = find<Context>(context);
    const std::vector<cl_sampler_properties> properties = copy_of_properties(given);
    std::map<cl_sampler_properties, cl_ulong> modes;
    for (size_t at = 0; at + 1 < properties.size(); at += 2)
      require(modes.emplace(properties[at], properties[at + 1]).second, CL_INVALID_VALUE,
              "a property is given twice");
    modes.insert({{CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE},
                  {CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP},
                  {CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST}});
    require(modes.size() == 3, CL_INVALID_VALUE, "a sampler has no such property");
    return make<Sampler>(owner, modes[CL_SAMPLER_NORMALIZED_COORDS],
                         modes[CL_SAMPLER_ADDRESSING_MODE], modes[CL_SAMPLER_FILTER_MODE],
                         properties)
        ->hand_out();
  });
}

cl_int clRetainSampler(cl_sampler sampler) {
  return serve([&] { find<Sampler>(sampler).retain(); });
}

cl_int clReleaseSampler(cl_sampler sampler) {
  return serve([&] { find<Sampler>(sampler).release(); });
}

cl_int clGetSamplerInfo(cl_sampler handle, cl_sampler_info name, size_t room, void* to,
                        size_t* size) {
  return serve([&] {
    const Sampler& sampler = find<Sampler>(handle);
    const Answer answer{room, to, size};
    switch (name) {
      case CL_SAMPLER_REFERENCE_COUNT: return answer.value<cl_uint>(sampler.retained());
      case CL_SAMPLER_CONTEXT: return answer.value<cl_context>(sampler.context->handle());
      case CL_SAMPLER_NORMALIZED_COORDS: return answer.value<cl_bool>(sampler.own.is_normalised);
      case CL_SAMPLER_ADDRESSING_MODE: return answer.value<cl_addressing_mode>(sampler.addressing);
      case CL_SAMPLER_FILTER_MODE: return answer.value<cl_filter_mode>(sampler.filter);
      case CL_SAMPLER_PROPERTIES: return answer.list(sampler.properties);
      default: refuse_query(name);
    }
  });
}

}  // extern "C"

}  // namespace sarek::opencl
