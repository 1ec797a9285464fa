# The GPU back ends need only headers here, and glslang: their drivers are loaded at run time.
# Each that is missing leaves its back end out. SAREK_HAS_<NAME> tells which are in.

set(SAREK_WITHOUT "" CACHE STRING "Back ends to leave out: cuda, hip, opencl or vulkan")

# CI sets the variable, so that it cannot pass by testing less.
function(sarek_leave_out what why)
  if("$ENV{SAREK_REQUIRE_ALL}")
    message(FATAL_ERROR "Sarek: cannot build ${what}, because ${why}")
  endif()
  message(NOTICE "Sarek: ${what} is left out, because ${why}")
endfunction()

# sarek_decide_backend(NAME WHY variables...): all the variables must be true.
function(sarek_decide_backend name why)
  set(has ON)
  foreach(found IN LISTS ARGN)
    if(NOT ${found})
      set(has OFF)
    endif()
  endforeach()
  if(name IN_LIST SAREK_WITHOUT)
    set(has OFF)
    message(NOTICE "Sarek: the ${name} back end is left out, as SAREK_WITHOUT asks")
  elseif(NOT has)
    sarek_leave_out("the ${name} back end" "${why}")
  endif()
  string(TOUPPER ${name} name)
  set(SAREK_HAS_${name} ${has} PARENT_SCOPE)
endfunction()

# setup.sh puts NVIDIA's Python packages in build/sdk where there is no toolkit.
set(cuda_roots ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda
               ${PROJECT_SOURCE_DIR}/build/sdk/nvidia/cu13)
find_path(SAREK_CUDA_INCLUDE cuda.h HINTS ${cuda_roots} PATH_SUFFIXES include)
find_path(SAREK_NVRTC_INCLUDE nvrtc.h HINTS ${cuda_roots} PATH_SUFFIXES include)
find_library(SAREK_NVRTC NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 HINTS ${cuda_roots}
             PATH_SUFFIXES lib64 lib)
sarek_decide_backend(cuda "cuda.h and nvrtc.h were not found; set CUDA_HOME"
                     SAREK_CUDA_INCLUDE SAREK_NVRTC_INCLUDE)

set(rocm_roots $ENV{ROCM_PATH} /opt/rocm)
find_path(SAREK_HIP_INCLUDE hip/hiprtc.h HINTS ${rocm_roots} PATH_SUFFIXES include)
find_library(SAREK_HIPRTC NAMES hiprtc amdhip64 HINTS ${rocm_roots} PATH_SUFFIXES lib)
sarek_decide_backend(hip "hip/hiprtc.h was not found; install libamdhip64-dev or set ROCM_PATH"
                     SAREK_HIP_INCLUDE)
# For tests. setup.sh puts a newer compiler than Debian's here, if it can.
file(GLOB SAREK_NEWER_HIPRTC CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/sdk/hip/lib/libhiprtc.so)

find_path(SAREK_OPENCL_INCLUDE CL/cl.h)
sarek_decide_backend(opencl "CL/cl.h was not found; install opencl-c-headers" SAREK_OPENCL_INCLUDE)

find_path(SAREK_VULKAN_INCLUDE vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
find_package(SPIRV-Tools CONFIG QUIET)
find_package(SPIRV-Tools-opt CONFIG QUIET)
find_package(glslang CONFIG QUIET)
sarek_decide_backend(vulkan
  "Vulkan's headers or glslang were not found; install libvulkan-dev, glslang-dev and spirv-tools"
  SAREK_VULKAN_INCLUDE glslang_FOUND SPIRV-Tools_FOUND)

add_library(sarek_cuda_headers INTERFACE)
add_library(sarek_hip_headers INTERFACE)
add_library(sarek_opencl_headers INTERFACE)
if(SAREK_HAS_CUDA)
  target_include_directories(sarek_cuda_headers SYSTEM INTERFACE
                             ${SAREK_CUDA_INCLUDE} ${SAREK_NVRTC_INCLUDE})
endif()
if(SAREK_HAS_HIP)
  target_include_directories(sarek_hip_headers SYSTEM INTERFACE ${SAREK_HIP_INCLUDE})
  # Without its C++ overloads, each function has one type.
  target_compile_definitions(sarek_hip_headers INTERFACE
                             __HIP_PLATFORM_AMD__ __HIP_DISABLE_CPP_FUNCTIONS__)
endif()
if(SAREK_HAS_OPENCL)
  target_include_directories(sarek_opencl_headers SYSTEM INTERFACE ${SAREK_OPENCL_INCLUDE})
  target_compile_definitions(sarek_opencl_headers INTERFACE CL_TARGET_OPENCL_VERSION=120)
endif()
