// The table through which a loader reaches every call, and the few names by which it finds the
// platform.
#include <cstring>
#include <tuple>
#include <type_traits>

#include "runtime/compat/opencl/object.h"
#include "runtime/compat/opencl/platform.h"

namespace sarek::opencl {
namespace {

// A call of a feature that the device does not advertise.
template <cl_int kCode, typename Result, typename... Arguments>
Result refuse(Arguments... arguments) {
  if constexpr (std::is_same_v<Result, cl_int>) {
    return kCode;
  } else {
    const auto last = std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
    if constexpr (std::is_same_v<decltype(last), cl_int* const>) {
      if (last != nullptr) *last = kCode;
    }
    return Result();
  }
}

template <cl_int kCode, typename... Entries>
constexpr void lack(Entries&... entries) {
  const auto fill = []<typename Result, typename... Arguments>(Result (*&entry)(Arguments...)) {
    entry = refuse<kCode, Result, Arguments...>;
  };
  (fill(entries), ...);
}

constexpr cl_icd_dispatch make_table() {
  cl_icd_dispatch table = {};
  table.clGetPlatformIDs = clGetPlatformIDs;
  table.clGetPlatformInfo = clGetPlatformInfo;
  table.clGetDeviceIDs = clGetDeviceIDs;
  table.clGetDeviceInfo = clGetDeviceInfo;
  table.clCreateContext = clCreateContext;
  table.clCreateContextFromType = clCreateContextFromType;
  table.clRetainContext = clRetainContext;
  table.clReleaseContext = clReleaseContext;
  table.clGetContextInfo = clGetContextInfo;
  table.clCreateCommandQueue = clCreateCommandQueue;
  table.clRetainCommandQueue = clRetainCommandQueue;
  table.clReleaseCommandQueue = clReleaseCommandQueue;
  table.clGetCommandQueueInfo = clGetCommandQueueInfo;
  table.clCreateBuffer = clCreateBuffer;
  table.clCreateImage2D = clCreateImage2D;
  table.clCreateImage3D = clCreateImage3D;
  table.clRetainMemObject = clRetainMemObject;
  table.clReleaseMemObject = clReleaseMemObject;
  table.clGetSupportedImageFormats = clGetSupportedImageFormats;
  table.clGetMemObjectInfo = clGetMemObjectInfo;
  table.clGetImageInfo = clGetImageInfo;
  table.clCreateSampler = clCreateSampler;
  table.clRetainSampler = clRetainSampler;
  table.clReleaseSampler = clReleaseSampler;
  table.clGetSamplerInfo = clGetSamplerInfo;
  table.clCreateProgramWithSource = clCreateProgramWithSource;
  table.clCreateProgramWithBinary = clCreateProgramWithBinary;
  table.clRetainProgram = clRetainProgram;
  table.clReleaseProgram = clReleaseProgram;
  table.clBuildProgram = clBuildProgram;
  table.clUnloadCompiler = clUnloadCompiler;
  table.clGetProgramInfo = clGetProgramInfo;
  table.clGetProgramBuildInfo = clGetProgramBuildInfo;
  table.clCreateKernel = clCreateKernel;
  table.clCreateKernelsInProgram = clCreateKernelsInProgram;
  table.clRetainKernel = clRetainKernel;
  table.clReleaseKernel = clReleaseKernel;
  table.clSetKernelArg = clSetKernelArg;
  table.clGetKernelInfo = clGetKernelInfo;
  table.clGetKernelWorkGroupInfo = clGetKernelWorkGroupInfo;
  table.clWaitForEvents = clWaitForEvents;
  table.clGetEventInfo = clGetEventInfo;
  table.clRetainEvent = clRetainEvent;
  table.clReleaseEvent = clReleaseEvent;
  table.clGetEventProfilingInfo = clGetEventProfilingInfo;
  table.clFlush = clFlush;
  table.clFinish = clFinish;
  table.clEnqueueReadBuffer = clEnqueueReadBuffer;
  table.clEnqueueWriteBuffer = clEnqueueWriteBuffer;
  table.clEnqueueCopyBuffer = clEnqueueCopyBuffer;
  table.clEnqueueReadImage = clEnqueueReadImage;
  table.clEnqueueWriteImage = clEnqueueWriteImage;
  table.clEnqueueCopyImage = clEnqueueCopyImage;
  table.clEnqueueCopyImageToBuffer = clEnqueueCopyImageToBuffer;
  table.clEnqueueCopyBufferToImage = clEnqueueCopyBufferToImage;
  table.clEnqueueMapBuffer = clEnqueueMapBuffer;
  table.clEnqueueMapImage = clEnqueueMapImage;
  table.clEnqueueUnmapMemObject = clEnqueueUnmapMemObject;
  table.clEnqueueNDRangeKernel = clEnqueueNDRangeKernel;
  table.clEnqueueTask = clEnqueueTask;
  table.clEnqueueMarker = clEnqueueMarker;
  table.clEnqueueWaitForEvents = clEnqueueWaitForEvents;
  table.clEnqueueBarrier = clEnqueueBarrier;
  table.clGetExtensionFunctionAddress = clGetExtensionFunctionAddress;
  table.clSetEventCallback = clSetEventCallback;
  table.clCreateSubBuffer = clCreateSubBuffer;
  table.clSetMemObjectDestructorCallback = clSetMemObjectDestructorCallback;
  table.clCreateUserEvent = clCreateUserEvent;
  table.clSetUserEventStatus = clSetUserEventStatus;
  table.clEnqueueReadBufferRect = clEnqueueReadBufferRect;
  table.clEnqueueWriteBufferRect = clEnqueueWriteBufferRect;
  table.clEnqueueCopyBufferRect = clEnqueueCopyBufferRect;
  table.clRetainDevice = clRetainDevice;
  table.clReleaseDevice = clReleaseDevice;
  table.clCreateImage = clCreateImage;
  table.clCompileProgram = clCompileProgram;
  table.clLinkProgram = clLinkProgram;
  table.clUnloadPlatformCompiler = clUnloadPlatformCompiler;
  table.clGetKernelArgInfo = clGetKernelArgInfo;
  table.clEnqueueFillBuffer = clEnqueueFillBuffer;
  table.clEnqueueFillImage = clEnqueueFillImage;
  table.clEnqueueMigrateMemObjects = clEnqueueMigrateMemObjects;
  table.clEnqueueMarkerWithWaitList = clEnqueueMarkerWithWaitList;
  table.clEnqueueBarrierWithWaitList = clEnqueueBarrierWithWaitList;
  table.clGetExtensionFunctionAddressForPlatform = clGetExtensionFunctionAddressForPlatform;
  table.clCreateCommandQueueWithProperties = clCreateCommandQueueWithProperties;
  table.clCreateSamplerWithProperties = clCreateSamplerWithProperties;
  table.clGetKernelSubGroupInfoKHR = clGetKernelSubGroupInfo;
  table.clCloneKernel = clCloneKernel;
  table.clGetKernelSubGroupInfo = clGetKernelSubGroupInfo;
  table.clCreateBufferWithProperties = clCreateBufferWithProperties;
  table.clCreateImageWithProperties = clCreateImageWithProperties;
  table.clSetContextDestructorCallback = clSetContextDestructorCallback;

  lack<CL_INVALID_VALUE>(table.clCreateSubDevices, table.clCreateSubDevicesEXT,
                         table.clCreateProgramWithBuiltInKernels);
  lack<CL_INVALID_MEM_OBJECT>(table.clGetPipeInfo);
  lack<CL_INVALID_OPERATION>(
      table.clSetCommandQueueProperty, table.clEnqueueNativeKernel, table.clCreateFromGLBuffer,
      table.clCreateFromGLTexture2D, table.clCreateFromGLTexture3D,
      table.clCreateFromGLRenderbuffer, table.clGetGLObjectInfo, table.clGetGLTextureInfo,
      table.clEnqueueAcquireGLObjects, table.clEnqueueReleaseGLObjects, table.clGetGLContextInfoKHR,
      table.clRetainDeviceEXT, table.clReleaseDeviceEXT, table.clCreateEventFromGLsyncKHR,
      table.clCreateFromGLTexture, table.clCreateFromEGLImageKHR,
      table.clEnqueueAcquireEGLObjectsKHR, table.clEnqueueReleaseEGLObjectsKHR,
      table.clCreateEventFromEGLSyncKHR, table.clCreatePipe, table.clSVMAlloc, table.clSVMFree,
      table.clEnqueueSVMFree, table.clEnqueueSVMMemcpy, table.clEnqueueSVMMemFill,
      table.clEnqueueSVMMap, table.clEnqueueSVMUnmap, table.clSetKernelArgSVMPointer,
      table.clSetKernelExecInfo, table.clCreateProgramWithIL, table.clEnqueueSVMMigrateMem,
      table.clGetDeviceAndHostTimer, table.clGetHostTimer, table.clSetDefaultDeviceCommandQueue,
      table.clSetProgramReleaseCallback, table.clSetProgramSpecializationConstant);
  return table;
}

}  // namespace

constinit const cl_icd_dispatch kDispatch = make_table();

extern "C" {

cl_int clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  return clGetPlatformIDs(room, platforms, count);
}

void* clGetExtensionFunctionAddress(const char* name) {
  const auto is = [&](const char* other) {
    return name != nullptr && std::strcmp(name, other) == 0;
  };
  if (is("clIcdGetPlatformIDsKHR")) return reinterpret_cast<void*>(clIcdGetPlatformIDsKHR);
  return is("clGetPlatformInfo") ? reinterpret_cast<void*>(clGetPlatformInfo) : nullptr;
}

void* clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char* name) {
  return platform == platform_handle() ? clGetExtensionFunctionAddress(name) : nullptr;
}

}  // extern "C"

}  // namespace sarek::opencl
