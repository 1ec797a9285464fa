# Lays out ${toolkit}/include, from this folder and toolkit/. The compiler driver reads the result
# there, and the library embeds it.

file(GLOB own CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/toolkit/*.h)
file(GLOB shared CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.h)

# What an earlier configuration left, and this one does not write, goes at the end.
file(GLOB_RECURSE earlier RELATIVE ${toolkit}/include ${toolkit}/include/*)

set(guarded curand_kernel.h sarek_atomic.h sarek_barrier.h sarek_pipeline.h cooperative_groups.h cuComplex.h cuda_bf16.h cuda_fp16.h cuda_fp8.h mma.h sarek_cub.h
            sarek_cub_device.h sarek_primitives.h sarek_thrust_algorithms.h sarek_thrust_memory.h sarek_thrust_system.h)
foreach(header ${own} ${shared})
  cmake_path(GET header FILENAME name)
  if(name IN_LIST guarded)
    set(name sarek_guarded_${name})
  endif()
  configure_file(${header} ${toolkit}/include/${name} COPYONLY)
  set_property(DIRECTORY APPEND PROPERTY WRITTEN_HEADERS ${name})
endforeach()

function(write_file name)
  string(CONCAT text ${ARGN})
  file(CONFIGURE OUTPUT ${toolkit}/include/${name} CONTENT "${text}" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY WRITTEN_HEADERS ${name})
endfunction()
function(write_header name text)
  write_file(${name} "#pragma once\n${text}\n")
endfunction()

# A program may define a macro with any name that the built-in headers use. Longer names in
# capitals are the C library's macros, which they need.
set(names)
foreach(header ${shared} ${own})
  if(header IN_LIST own AND NOT header MATCHES "/(sarek_[a-z_]+|curand_kernel)\\.h$")
    continue()
  endif()
  file(READ ${header} text)
  string(REGEX REPLACE "//[^\n]*|\"[^\"\n]*\"" "" text "${text}")
  string(REGEX MATCHALL "[A-Za-z0-9_]+" words "${text}")
  list(APPEND names ${words})
endforeach()
list(REMOVE_DUPLICATES names)
list(FILTER names INCLUDE REGEX "^([A-Z][A-Z0-9]?|[A-Z]?[a-z][A-Za-z0-9_]*)$")
list(REMOVE_ITEM names alignas and defined or xor)
list(FILTER names EXCLUDE REGEX "^cuda")
list(TRANSFORM names REPLACE ".+" "#pragma push_macro(\"\\0\")\n#undef \\0\n" OUTPUT_VARIABLE hide)
list(TRANSFORM names REPLACE ".+" "#pragma pop_macro(\"\\0\")\n" OUTPUT_VARIABLE show)
write_file(sarek_hide_macros.h ${hide})
write_file(sarek_show_macros.h ${show})

# guard_header(NAME [NEEDS headers...] [PLAIN text])
# PLAIN is what a compiler of plain C or C++ gets in its place.
function(guard_header name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PLAIN" "NEEDS")
  list(TRANSFORM arg_NEEDS REPLACE ".+" "#include <\\0>\n")
  write_file(${name} "#pragma once\n" ${arg_NEEDS} "#ifdef __CUDA__\n#include <sarek_hide_macros.h>\n"
    "#include <sarek_guarded_${name}>\n#include <sarek_show_macros.h>\n#else\n${arg_PLAIN}\n#endif\n")
endfunction()
guard_header(cuda_fp16.h PLAIN "#include <sarek_plain_floats.h>")
guard_header(cuda_bf16.h PLAIN "#include <sarek_plain_floats.h>")
guard_header(cuComplex.h NEEDS math.h vector_types.h PLAIN "#include <sarek_guarded_cuComplex.h>")
guard_header(cooperative_groups.h NEEDS assert.h sarek_barrier.h)
guard_header(curand_kernel.h NEEDS curand.h PLAIN "#include <sarek_random_states.h>")
guard_header(sarek_atomic.h NEEDS stddef.h PLAIN "#include <sarek_guarded_sarek_atomic.h>")
guard_header(sarek_barrier.h NEEDS sarek_atomic.h)
guard_header(sarek_pipeline.h NEEDS sarek_barrier.h)
foreach(name cuda_fp8.h mma.h sarek_primitives.h)
  guard_header(${name})
endforeach()
guard_header(sarek_cub.h NEEDS algorithm assert.h chrono limits sarek_atomic.h stdio.h)
guard_header(sarek_cub_device.h NEEDS iterator sarek_cub.h sarek_primitives.h)
guard_header(sarek_thrust_system.h PLAIN "#include <sarek_guarded_sarek_thrust_system.h>"
  NEEDS assert.h cuda_runtime.h thrust/detail/allocator_aware_execution_policy.h thrust/system/cpp/detail/execution_policy.h)
guard_header(sarek_thrust_memory.h PLAIN "#include <sarek_guarded_sarek_thrust_memory.h>"
  NEEDS sarek_thrust_system.h thrust/detail/pointer.h thrust/detail/reference.h thrust/mr/allocator.h
        thrust/mr/memory_resource.h thrust/system/detail/bad_alloc.h)
guard_header(sarek_thrust_algorithms.h
  NEEDS memory sarek_primitives.h sarek_thrust_system.h thrust/detail/raw_reference_cast.h thrust/distance.h
        thrust/system_error.h thrust/type_traits/is_trivially_relocatable.h)

function(alias_headers target)
  foreach(name ${ARGN})
    write_header(${name} "#include <${target}>")
  endforeach()
endfunction()
alias_headers(vector_types.h device_launch_parameters.h vector_functions.h crt/host_defines.h)
alias_headers(driver_types.h builtin_types.h driver_functions.h device_types.h)
alias_headers(texture_types.h channel_descriptor.h cuda_surface_types.h cuda_texture_types.h surface_types.h)
alias_headers(cuda_runtime_api.h texture_fetch_functions.h texture_indirect_functions.h surface_functions.h device_atomic_functions.h device_functions.h math_functions.h
              cuda_device_runtime_api.h sm_20_atomic_functions.h sm_30_intrinsics.h)
alias_headers(cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h
  cooperative_groups/memcpy_async.h)
alias_headers(sarek_atomic.h cuda/atomic cuda/std/atomic)
alias_headers(sarek_barrier.h cuda/barrier cuda/std/barrier)
alias_headers(sarek_pipeline.h cuda/pipeline cuda_pipeline.h cuda_pipeline_primitives.h)
alias_headers(sarek_cub.h cub/util_type.cuh cub/block/block_reduce.cuh cub/block/block_scan.cuh
              cub/block/block_adjacent_difference.cuh cub/block/block_discontinuity.cuh cub/block/block_exchange.cuh
  cub/block/block_load.cuh cub/block/block_merge_sort.cuh cub/block/block_radix_sort.cuh cub/block/block_store.cuh
  cub/thread/thread_operators.cuh cub/util_ptx.cuh cub/version.cuh
  cub/warp/warp_load.cuh cub/warp/warp_reduce.cuh cub/warp/warp_scan.cuh cub/warp/warp_store.cuh)
alias_headers(sarek_cub_device.h cub/cub.cuh cub/device/device_radix_sort.cuh cub/device/device_reduce.cuh
              cub/device/device_scan.cuh cub/device/device_select.cuh)
alias_headers(cublas_v2.h cublas_api.h)
alias_headers(cuda.h cudaTypedefs.h)
alias_headers(nvToolsExt.h nvToolsExtCudaRt.h nvtx3/nvToolsExt.h nvtx3/nvToolsExtCudaRt.h)

# Thrust is the machine's. These stand in front of the files of its own "cuda" system.
function(alias_thrust target)
  list(TRANSFORM ARGN REPLACE ".+" "thrust/system/cuda/\\0.h")
  alias_headers(${target} ${ARGN})
endfunction()
alias_thrust(cuda_runtime.h detail/guarded_cuda_runtime_api)
alias_thrust(sarek_thrust_memory.h memory memory_resource pointer)
set(generic adjacent_difference binary_search copy_if count equal execution_policy extrema fill find gather generate
  inner_product logical mismatch par partition per_device_resource reduce_by_key remove replace reverse scan_by_key
  scatter sequence swap_ranges tabulate temporary_buffer transform transform_reduce transform_scan
  uninitialized_copy uninitialized_fill unique unique_by_key)
set(primitive assign_value copy for_each get_value iter_swap malloc_and_free merge reduce scan set_operations
  sort terminate)
list(TRANSFORM generic PREPEND detail/)
list(TRANSFORM primitive PREPEND detail/)
alias_thrust(sarek_thrust_system.h execution_policy ${generic})
alias_thrust(sarek_thrust_algorithms.h ${primitive})

# libcu++ is the machine's. Only nvcc lets a definition add to the sides of its declaration.
write_header(cuda/std/complex "#include <cuda/std/cmath>\n#include <cuda/std/cstdint>\n#include <cuda/std/type_traits>
#include <sstream>\n#pragma clang force_cuda_host_device begin\n#include_next <cuda/std/complex>
#pragma clang force_cuda_host_device end")

# Otherwise the compiler might go on to find NVIDIA's, which do not go with the rest. A source that
# is only loaded needs no more than their types.
foreach(name cublas.h cublasLt.h cublasXt.h cuda_gl_interop.h cudnn.h cufft.h cufftXt.h
             cusolverDn.h cusolverSp.h cusparse.h cusparse_v2.h nccl.h npp.h nvml.h nvrtc.h
             thrust/system/cuda/config.h cub/config.cuh cuda/annotated_ptr cuda/latch cuda/semaphore
             cuda/std/latch cuda/std/semaphore)
  write_header(${name} "#ifdef __SAREK_LOADED\n#include <sarek_library_types.h>\n#else
#error \"Sarek has no <${name}>\"\n#endif")
endforeach()

get_property(written DIRECTORY PROPERTY WRITTEN_HEADERS)
list(REMOVE_ITEM earlier ${written})
foreach(name ${earlier})
  file(REMOVE ${toolkit}/include/${name})
endforeach()
