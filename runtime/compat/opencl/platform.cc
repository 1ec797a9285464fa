#include "runtime/compat/opencl/platform.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/match.h"
#include "runtime/compat/opencl/object.h"

namespace sarek::opencl {
namespace {

constexpr cl_device_type kDeviceKinds =
    CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;

constinit Slot platform_slot;
constinit Slot device_slot;
constinit std::atomic<cl_device_type> settled_type = 0;

// `sarek exec` sets it.
bool is_only_platform() { return std::getenv("SAREK_OPENCL_VENDORS") != nullptr; }

// Drivers let a kernel read past its buffer, and programs rely on that. Beyond a GPU's page of this
// size, no driver is sure to survive it.
constexpr uint32_t kReadSlack = 2 << 20;

}  // namespace

cl_platform_id platform_handle() { return reinterpret_cast<cl_platform_id>(&platform_slot); }
cl_device_id device_handle() { return reinterpret_cast<cl_device_id>(&device_slot); }

void check_platform(cl_platform_id handle) {
  require(handle == nullptr || handle == platform_handle(), CL_INVALID_PLATFORM,
          "that is not Sarek's platform");
}

void check_device(cl_device_id handle) {
  require(handle == device_handle(), CL_INVALID_DEVICE, "that is not Sarek's device");
}

// Loaders put platforms with GPUs first, and then those with CPUs. So beside others this one has an
// accelerator, and comes last. Alone, it has a GPU, unless the program first asks for something
// else.
void match_device(cl_device_type wanted, bool hands_out) {
  require(wanted == CL_DEVICE_TYPE_ALL ||
              (wanted != 0 &&
               (wanted & ~(kDeviceKinds | CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CUSTOM)) == 0),
          CL_INVALID_DEVICE_TYPE, "there is no such type of device");
  const bool takes_gpu = (wanted & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)) != 0;
  const cl_device_type offer = !is_only_platform()                  ? CL_DEVICE_TYPE_ACCELERATOR
                               : takes_gpu                          ? CL_DEVICE_TYPE_GPU
                               : (wanted & CL_DEVICE_TYPE_CPU) != 0 ? CL_DEVICE_TYPE_CPU
                                                                    : CL_DEVICE_TYPE_ACCELERATOR;
  const cl_device_type known = settled_type;
  require((wanted & ((known != 0 ? known : offer) | CL_DEVICE_TYPE_DEFAULT)) != 0 ||
              (takes_gpu && is_only_platform()),
          CL_DEVICE_NOT_FOUND, "the device is of another type");
  if (cl_device_type none = 0; hands_out) settled_type.compare_exchange_strong(none, offer);
}

cl_device_type device_type() { return settled_type; }

OpenDevice::OpenDevice(const Device& opened)
    : device(opened),
      largest_buffer(std::max(device.info().memory_bytes / 4,
                              std::min<uint64_t>(device.info().memory_bytes, 128 << 20))),
      shares_host_memory(device.info().name == "cpu"),
      boxes(device),
      uploads(device, {.window = 0}) {}

OpenDevice& open_device() {
  static OpenDevice* const opened = [] {
    try {
      return new OpenDevice(Device::open({}, {.read_slack = kReadSlack}));
    } catch (const Error& error) {
      static std::atomic<bool> has_warned = false;
      if (absl::StartsWith(error.what(), "SAREK_DEVICE") && !has_warned.exchange(true))
        std::fprintf(stderr, "sarek: %s\n", error.what());
      fail(CL_DEVICE_NOT_AVAILABLE, error.what());
    }
  }();
  return *opened;
}

cl_name_version name_and_version(const std::string& name, cl_version version) {
  cl_name_version entry{version, {}};
  name.copy(entry.name, sizeof entry.name - 1);
  return entry;
}

extern "C" {

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  return serve([&] {
    require(platforms != nullptr ? room != 0 : count != nullptr, CL_INVALID_VALUE,
            "there is no room for an answer");
    if (platforms != nullptr) *platforms = platform_handle();
    if (count != nullptr) *count = 1;
  });
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void* to,
                         size_t* size) {
  return serve([&] {
    check_platform(platform);
    const Answer answer{room, to, size};
    switch (name) {
      case CL_PLATFORM_PROFILE: return answer.text(kProfile);
      case CL_PLATFORM_VERSION: return answer.text(kVersion);
      case CL_PLATFORM_NUMERIC_VERSION: return answer.value<cl_version>(kNumericVersion);
      case CL_PLATFORM_NAME: return answer.text("Sarek");
      case CL_PLATFORM_VENDOR: return answer.text("The Sarek project");
      case CL_PLATFORM_EXTENSIONS: return answer.text("cl_khr_icd");
      case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
        return answer.value<cl_name_version>(
            name_and_version("cl_khr_icd", CL_MAKE_VERSION(1, 0, 0)));
      case CL_PLATFORM_HOST_TIMER_RESOLUTION: return answer.value<cl_ulong>(0);
      // The OpenCL back end knows this platform by it.
      case CL_PLATFORM_ICD_SUFFIX_KHR: return answer.text("SAREK");
      default: refuse_query(name);
    }
  });
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id* devices, cl_uint* count) {
  return serve([&] {
    check_platform(platform);
    require(devices != nullptr ? room != 0 : count != nullptr, CL_INVALID_VALUE,
            "there is no room for an answer");
    if (count != nullptr) *count = 0;
    match_device(type, devices != nullptr);
    if (devices != nullptr) *devices = device_handle();
    if (count != nullptr) *count = 1;
  });
}

cl_int clRetainDevice(cl_device_id device) {
  return serve([&] { check_device(device); });
}

cl_int clReleaseDevice(cl_device_id device) {
  return serve([&] { check_device(device); });
}

cl_int clUnloadPlatformCompiler(cl_platform_id platform) {
  return serve([&] { check_platform(platform); });
}

cl_int clUnloadCompiler() { return CL_SUCCESS; }

}  // extern "C"

}  // namespace sarek::opencl
