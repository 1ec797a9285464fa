#include "ir/opencl_features.h"

#include <utility>

namespace sarek::ir {

std::vector<std::string> opencl_features(const DeviceTraits& device) {
  const bool has_double_atomics = device.has_float64 && device.has_int64_atomics;
  const std::pair<const char*, bool> known[] = {
      {"cl_clang_storage_class_specifiers", true},
      {"cl_ext_float_atomics", true},
      {"__IMAGE_SUPPORT__", true},
      {"cl_intel_required_subgroup_size", true},
      {"cl_khr_3d_image_writes", true},
      {"cl_khr_byte_addressable_store", true},
      {"cl_khr_icd", true},
      {"cl_khr_image2d_from_buffer", true},
      {"cl_khr_integer_dot_product", true},
      {"cl_khr_subgroup_ballot", true},
      {"cl_khr_subgroup_clustered_reduce", true},
      {"cl_khr_subgroup_extended_types", true},
      {"cl_khr_subgroup_non_uniform_arithmetic", true},
      {"cl_khr_subgroup_non_uniform_vote", true},
      {"__opencl_c_3d_image_writes", true},
      {"__opencl_c_images", true},
      {"__opencl_c_integer_dot_product_input_4x8bit", true},
      {"__opencl_c_integer_dot_product_input_4x8bit_packed", true},
      {"__opencl_c_read_write_images", true},
      {"cl_khr_fp16", device.has_float16},
      {"cl_khr_fp64", device.has_float64},
      {"cl_khr_global_int32_base_atomics", true},
      {"cl_khr_global_int32_extended_atomics", true},
      {"cl_khr_int64_base_atomics", device.has_int64_atomics},
      {"cl_khr_int64_extended_atomics", device.has_int64_atomics},
      {"cl_khr_local_int32_base_atomics", true},
      {"cl_khr_local_int32_extended_atomics", true},
      {"cl_khr_subgroup_shuffle", true},
      {"cl_khr_subgroup_shuffle_relative", true},
      {"cl_khr_subgroups", true},
      {"__opencl_c_atomic_order_acq_rel", true},
      {"__opencl_c_atomic_order_seq_cst", true},
      {"__opencl_c_atomic_scope_device", true},
      {"__opencl_c_ext_fp32_global_atomic_add", true},
      {"__opencl_c_ext_fp32_local_atomic_add", true},
      {"__opencl_c_ext_fp64_global_atomic_add", has_double_atomics},
      {"__opencl_c_ext_fp64_local_atomic_add", has_double_atomics},
      {"__opencl_c_fp64", device.has_float64},
      {"__opencl_c_generic_address_space", true},
      {"__opencl_c_int64", device.has_int64},
      {"__opencl_c_program_scope_global_variables", true},
      {"__opencl_c_subgroups", true},
      {"__opencl_c_work_group_collective_functions", true}};
  std::vector<std::string> names;
  for (const auto& [name, is_there] : known) {
    if (is_there) names.emplace_back(name);
  }
  return names;
}

}  // namespace sarek::ir
