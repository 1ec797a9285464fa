sarek_library(sarek_backend_interface SOURCES target.cc PUBLIC sarek_ir)

sarek_library(sarek_host
  SOURCES host/host_device.cc host/host_memory.cc host/inline_math.cc host/math_library.cc host/lower_math.cc
  PUBLIC sarek_backend_interface
  # SLEEF's functions are found by name at run time, so the linker sees no use of it.
  PRIVATE ${CMAKE_DL_LIBS} "-Wl,--push-state,--no-as-needed,${SLEEF_LINK_LIBRARIES},--pop-state")

sarek_library(sarek_interpreter
  SOURCES interpreter/group_runner.cc interpreter/interpreter_device.cc interpreter/program.cc
  PUBLIC sarek_host
  PRIVATE sarek_policy)

sarek_sources(sources cpu cpu/plan cpu/codegen)
sarek_library(sarek_cpu SOURCES ${sources} PUBLIC sarek_host PRIVATE sarek_interpreter sarek_llvm sarek_policy)

# The emitters need no SDK, so every build has them.
sarek_library(sarek_emitters
  SOURCES source/align_barriers.cc source/c_printer.cc source/common_functions.cc
          source/expand_accesses.cc source/fences.cc source/flatten_exits.cc
          source/inputs.cc
          source/names.cc source/print_expressions.cc source/print_functions.cc
          source/print_statements.cc source/ranges.cc source/restrict.cc
          source/subgroups.cc source/tidy.cc
          source/vector_accesses.cc source/version_interior.cc source/widen_operations.cc
          cuda/emit_cuda.cc cuda/functions.cc cuda/instructions.cc cuda/tensor_instructions.cc cuda/wmma.cc
          opencl/emit_opencl.cc opencl/opencl_math.cc
          opencl/opencl_subgroups.cc
          vulkan/array_cells.cc vulkan/coherence.cc vulkan/emit_glsl.cc vulkan/glsl_functions.cc
          vulkan/glsl_math.cc vulkan/tiles.cc
  PUBLIC sarek_backend_interface)

sarek_library(sarek_driver
  SOURCES driver/constant_banks.cc driver/library.cc driver/memory_pool.cc driver/rtc.cc
  PUBLIC sarek_emitters ${CMAKE_DL_LIBS})

# sarek_gpu_backend(NAME SOURCES files... PRIVATE targets...)
function(sarek_gpu_backend name)
  string(TOUPPER ${name} upper)
  if(SAREK_HAS_${upper})
    sarek_library(sarek_${name} ${ARGN} PUBLIC sarek_driver)
  else()
    sarek_library(sarek_${name} SOURCES ${name}/absent.cc PUBLIC sarek_backend_interface)
  endif()
endfunction()

sarek_gpu_backend(cuda SOURCES cuda/cuda_device.cc cuda/cuda_target.cc PRIVATE sarek_cuda_headers)
get_filename_component(nvrtc_folder "${SAREK_NVRTC}" DIRECTORY)
# An installed copy must not load anything from the checkout.
cmake_path(IS_PREFIX PROJECT_SOURCE_DIR "${nvrtc_folder}" is_in_checkout)
if(is_in_checkout)
  cmake_path(RELATIVE_PATH nvrtc_folder BASE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  set(nvrtc_folder "$ORIGIN/${nvrtc_folder}")
endif()
target_compile_definitions(sarek_cuda PRIVATE SAREK_NVRTC_FOLDER="${nvrtc_folder}")

sarek_gpu_backend(hip SOURCES hip/hip_device.cc hip/hip_target.cc PRIVATE sarek_hip_headers)

sarek_gpu_backend(opencl
  SOURCES opencl/api.cc opencl/opencl_code.cc opencl/opencl_device.cc opencl/opencl_stream.cc
          opencl/opencl_target.cc opencl/platforms.cc
  PRIVATE sarek_opencl_headers)

sarek_gpu_backend(vulkan
  SOURCES vulkan/api.cc vulkan/commands.cc vulkan/context.cc vulkan/matrix_extension.cc
          vulkan/spirv.cc vulkan/subgroup_support.cc
          vulkan/vulkan_code.cc vulkan/vulkan_device.cc vulkan/vulkan_memory.cc
          vulkan/vulkan_recording.cc vulkan/vulkan_stream.cc vulkan/vulkan_target.cc
  PRIVATE glslang::glslang glslang::SPIRV glslang::glslang-default-resource-limits
          SPIRV-Tools-static)
if(SAREK_HAS_VULKAN)
  target_include_directories(sarek_vulkan SYSTEM PRIVATE ${SAREK_VULKAN_INCLUDE})
endif()

sarek_library(sarek_backends
  SOURCES formats.cc registry.cc
  PUBLIC sarek_cpu sarek_cuda sarek_emitters sarek_hip sarek_interpreter sarek_opencl sarek_vulkan)
