// What the device says of itself. It names only what works through this platform.
#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "runtime/compat/opencl/platform.h"

namespace sarek::opencl {
namespace {

bool has_macro(const char* name) {
  return std::ranges::count(open_device().device.features().opencl_macros, name) != 0;
}

// A source may use the others too, but their extensions promise queries or progress that are
// missing.
std::vector<cl_name_version> device_extensions() {
  std::vector<cl_name_version> all;
  for (const std::string& name : open_device().device.features().opencl_macros) {
    if (name.starts_with("cl_khr_") && name != "cl_khr_subgroups")
      all.push_back(name_and_version(name, CL_MAKE_VERSION(1, 0, 0)));
  }
  return all;
}

std::vector<cl_name_version> language_features() {
  std::vector<cl_name_version> all;
  for (const std::string& name : open_device().device.features().opencl_macros) {
    if (name.starts_with("__opencl_c_") && !name.starts_with("__opencl_c_ext_"))
      all.push_back(name_and_version(name, kNumericVersion));
  }
  return all;
}

// These answers are the same on every device. Returns false for any other.
bool answer_fixed(cl_device_info name, const Answer& answer) {
  constexpr cl_bitfield kOrders = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL |
                                  CL_DEVICE_ATOMIC_ORDER_SEQ_CST |
                                  CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP | CL_DEVICE_ATOMIC_SCOPE_DEVICE;
  static constexpr std::pair<cl_device_info, cl_uint> kWords[] = {
      {CL_DEVICE_VENDOR_ID, 0},
      {CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, 3},
      // Threads are the lanes of vectors, so a kernel gains nothing from its own.
      {CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR, 1},
      {CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR, 1},
      {CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT, 1},
      {CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT, 1},
      {CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT, 1},
      {CL_DEVICE_NATIVE_VECTOR_WIDTH_INT, 1},
      {CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG, 1},
      {CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG, 1},
      {CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT, 1},
      {CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, 1},
      {CL_DEVICE_MAX_CLOCK_FREQUENCY, 1000},  // Nominal, like the caches.
      {CL_DEVICE_GLOBAL_MEM_CACHE_TYPE, CL_READ_WRITE_CACHE},
      {CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE, 64},
      {CL_DEVICE_ADDRESS_BITS, 64},
      {CL_DEVICE_IMAGE_SUPPORT, CL_TRUE},
      {CL_DEVICE_MAX_READ_IMAGE_ARGS, 128},
      {CL_DEVICE_MAX_WRITE_IMAGE_ARGS, 64},
      {CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS, 64},
      {CL_DEVICE_MAX_SAMPLERS, 16},
      {CL_DEVICE_IMAGE_PITCH_ALIGNMENT, 1},
      {CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT, 1},
      {CL_DEVICE_MEM_BASE_ADDR_ALIGN, 8 * kBaseAlignment},
      {CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE, kBaseAlignment},
      {CL_DEVICE_MAX_CONSTANT_ARGS, 16},
      {CL_DEVICE_LOCAL_MEM_TYPE, CL_LOCAL},
      {CL_DEVICE_ERROR_CORRECTION_SUPPORT, CL_FALSE},
      {CL_DEVICE_ENDIAN_LITTLE, CL_TRUE},
      {CL_DEVICE_AVAILABLE, CL_TRUE},
      {CL_DEVICE_COMPILER_AVAILABLE, CL_TRUE},
      {CL_DEVICE_LINKER_AVAILABLE, CL_TRUE},
      {CL_DEVICE_NUMERIC_VERSION, kNumericVersion},
      {CL_DEVICE_REFERENCE_COUNT, 1},
      {CL_DEVICE_PREFERRED_INTEROP_USER_SYNC, CL_TRUE},
      {CL_DEVICE_PARTITION_MAX_SUB_DEVICES, 0},
      {CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE, 0},
      {CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE, 0},
      {CL_DEVICE_MAX_ON_DEVICE_QUEUES, 0},
      {CL_DEVICE_MAX_ON_DEVICE_EVENTS, 0},
      {CL_DEVICE_PIPE_SUPPORT, CL_FALSE},
      {CL_DEVICE_MAX_PIPE_ARGS, 0},
      {CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS, 0},
      {CL_DEVICE_PIPE_MAX_PACKET_SIZE, 0},
      {CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT, 0},
      {CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT, 0},
      {CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT, 0},
      {CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, CL_FALSE},
      {CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, CL_FALSE},
      {CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT, CL_TRUE},
      {CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT, CL_TRUE}};
  // Sizes, bit-fields and cl_ulong, and lists of one zero.
  static_assert(sizeof(size_t) == sizeof(cl_ulong));
  static constexpr std::pair<cl_device_info, cl_ulong> kLongs[] = {
      {CL_DEVICE_IMAGE2D_MAX_WIDTH, kMaxImageSide},
      {CL_DEVICE_IMAGE2D_MAX_HEIGHT, kMaxImageSide},
      {CL_DEVICE_IMAGE3D_MAX_WIDTH, kMaxVolumeSide},
      {CL_DEVICE_IMAGE3D_MAX_HEIGHT, kMaxVolumeSide},
      {CL_DEVICE_IMAGE3D_MAX_DEPTH, kMaxVolumeSide},
      {CL_DEVICE_IMAGE_MAX_ARRAY_SIZE, kMaxVolumeSide},
      {CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, kMaxBufferImageWidth},
      {CL_DEVICE_MAX_PARAMETER_SIZE, 1024},  // Offsets and images need room beside them.
      {CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 4 << 20},
      {CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, 4 << 20},
      {CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE, 64 << 10},
      {CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE, 4 << 20},
      {CL_DEVICE_PROFILING_TIMER_RESOLUTION, 1},
      {CL_DEVICE_PRINTF_BUFFER_SIZE, 1 << 20},
      {CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, kSubGroupSize},
      {CL_DEVICE_EXECUTION_CAPABILITIES, CL_EXEC_KERNEL},
      {CL_DEVICE_QUEUE_ON_HOST_PROPERTIES,
       CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE},
      {CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES, kOrders},
      {CL_DEVICE_ATOMIC_FENCE_CAPABILITIES, kOrders | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM},
      {CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR,
       CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR |
           CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR},
      {CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES, 0},
      {CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES, 0},
      {CL_DEVICE_SVM_CAPABILITIES, 0},
      {CL_DEVICE_PARTITION_PROPERTIES, 0},
      {CL_DEVICE_PARTITION_AFFINITY_DOMAIN, 0}};
  static constexpr std::pair<cl_device_info, const char*> kTexts[] = {
      {CL_DEVICE_VENDOR, "The Sarek project"},
      {CL_DRIVER_VERSION, SAREK_VERSION},
      {CL_DEVICE_PROFILE, kProfile},
      {CL_DEVICE_VERSION, kVersion},
      {CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.2 Sarek"},
      {CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED, "v0000-01-01-00"},  // None.
      {CL_DEVICE_BUILT_IN_KERNELS, ""},
      {CL_DEVICE_IL_VERSION, ""}};
  for (const auto& [key, value] : kWords) {
    if (key == name) return answer.value<cl_uint>(value), true;
  }
  for (const auto& [key, value] : kLongs) {
    if (key == name) return answer.value<cl_ulong>(value), true;
  }
  for (const auto& [key, value] : kTexts) {
    if (key == name) return answer.text(value), true;
  }
  return false;
}

cl_device_fp_config single_precision() {
  const Device& device = open_device().device;
  const DeviceFeatures features = device.features();
  // Other people's drivers may flush them.
  const bool keeps_denormals =
      !device.info().name.starts_with("opencl") && !device.info().name.starts_with("vulkan");
  return CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | (keeps_denormals ? CL_FP_DENORM : 0) |
         (features.has_fma ? CL_FP_FMA : 0) |
         (features.divides_exactly ? CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT : 0);
}

void answer_of_open_device(cl_device_info name, const Answer& answer) {
  // As with other drivers, the directed roundings are those of conversions.
  constexpr cl_device_fp_config kExact = CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF | CL_FP_INF_NAN |
                                         CL_FP_ROUND_TO_NEAREST | CL_FP_DENORM | CL_FP_FMA;
  const DeviceInfo& info = open_device().device.info();
  const DeviceLimits& limits = info.limits;
  switch (name) {
    case CL_DEVICE_NAME:
      return answer.text(absl::StrCat("Sarek ", info.name, " (", info.description, ")"));
    case CL_DEVICE_MAX_COMPUTE_UNITS:
      return answer.value<cl_uint>(std::max(1U, info.multiprocessors));
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return answer.value<size_t>(limits.group_threads);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
      return answer.list(
          std::array<size_t, 3>{limits.threads[0], limits.threads[1], limits.threads[2]});
    case CL_DEVICE_MAX_NUM_SUB_GROUPS:
      return answer.value<cl_uint>((limits.group_threads + kSubGroupSize - 1) / kSubGroupSize);
    case CL_DEVICE_GLOBAL_MEM_SIZE: return answer.value<cl_ulong>(info.memory_bytes);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return answer.value<cl_ulong>(open_device().largest_buffer);
    case CL_DEVICE_LOCAL_MEM_SIZE:
      // A processor has more, but programs size their tiles by this, and those should fit its
      // cache.
      return answer.value<cl_ulong>(
          info.is_gpu ? limits.shared_bytes : std::min<uint64_t>(limits.shared_bytes, 64 << 10));
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return answer.value<cl_bool>(open_device().shares_host_memory);
    case CL_DEVICE_SINGLE_FP_CONFIG: return answer.value<cl_device_fp_config>(single_precision());
    case CL_DEVICE_DOUBLE_FP_CONFIG:
      return answer.value<cl_device_fp_config>(has_macro("cl_khr_fp64") ? kExact : 0);
    case CL_DEVICE_HALF_FP_CONFIG:
      return answer.value<cl_device_fp_config>(has_macro("cl_khr_fp16") ? kExact : 0);
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE:
      return answer.value<cl_uint>(has_macro("cl_khr_fp64"));
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF: return answer.value<cl_uint>(has_macro("cl_khr_fp16"));
    case CL_DEVICE_EXTENSIONS:
      return answer.text(
          absl::StrJoin(device_extensions(), " ",
                        [](std::string* out, const cl_name_version& one) { *out += one.name; }));
    case CL_DEVICE_EXTENSIONS_WITH_VERSION: return answer.list(device_extensions());
    case CL_DEVICE_OPENCL_C_FEATURES: return answer.list(language_features());
    default: refuse_query(name);
  }
}

}  // namespace

extern "C" cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void* to,
                                  size_t* size) {
  return serve([&] {
    check_device(device);
    const Answer answer{room, to, size};
    if (answer_fixed(name, answer)) return;
    switch (name) {
      case CL_DEVICE_TYPE: return answer.value<cl_device_type>(device_type());
      case CL_DEVICE_PLATFORM: return answer.value<cl_platform_id>(platform_handle());
      case CL_DEVICE_PARENT_DEVICE: return answer.value<cl_device_id>(nullptr);
      case CL_DEVICE_PARTITION_TYPE:
      case CL_DEVICE_ILS_WITH_VERSION:
      case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION:
        return answer.list(std::vector<cl_name_version>());
      case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
        return answer.list(std::array{name_and_version("OpenCL C", CL_MAKE_VERSION(1, 0, 0)),
                                      name_and_version("OpenCL C", CL_MAKE_VERSION(1, 1, 0)),
                                      name_and_version("OpenCL C", CL_MAKE_VERSION(1, 2, 0)),
                                      name_and_version("OpenCL C", kNumericVersion)});
      case CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR:
      case CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR:
        return answer.value<cl_device_integer_dot_product_acceleration_properties_khr>({});
      default: answer_of_open_device(name, answer);
    }
  });
}

}  // namespace sarek::opencl
