# Doubles of the drivers and compilers, under the real names. A test finds them through
# LD_LIBRARY_PATH, so the library needs no hook for them.
set(SAREK_DOUBLES ${PROJECT_BINARY_DIR}/doubles)
set(SAREK_DOUBLES ${SAREK_DOUBLES} PARENT_SCOPE)
set(CMAKE_CXX_VISIBILITY_PRESET default)

add_library(sarek_gpu_model OBJECT gpu_model.cc)
add_library(sarek_host_compiler OBJECT host_compiler.cc)
target_include_directories(sarek_gpu_model PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(sarek_host_compiler PUBLIC sarek_scratch sarek_absl ${CMAKE_DL_LIBS})
target_compile_definitions(sarek_host_compiler PRIVATE SAREK_DOUBLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
  SAREK_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
  # The default linker takes longer over a kernel than the compiler does.
  SAREK_HOST_LINKER="$<$<BOOL:${SAREK_HAVE_GOLD}>:-fuse-ld=gold>")

function(sarek_double name major sources)
  add_library(double_${name} SHARED ${sources})
  target_include_directories(double_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(double_${name} PRIVATE ${ARGN} ${CMAKE_DL_LIBS})
  target_compile_options(double_${name} PRIVATE -O1)
  set_target_properties(double_${name} PROPERTIES
                        OUTPUT_NAME ${name} SOVERSION ${major} LIBRARY_OUTPUT_DIRECTORY ${SAREK_DOUBLES})
endfunction()

if(SAREK_HAS_CUDA AND SAREK_NVRTC)
  file(STRINGS ${SAREK_CUDA_INCLUDE}/cuda.h version REGEX "^#define CUDA_VERSION ")
  string(REGEX REPLACE ".* ([0-9]+)[0-9][0-9][0-9]$" "\\1" major "${version}")
  sarek_sources(sources ptx)
  sarek_library(sarek_ptx SOURCES ${sources})
  set_target_properties(sarek_ptx PROPERTIES CXX_VISIBILITY_PRESET hidden)
  sarek_double(cuda 1 "cuda_driver.cc;cuda_image.cc" sarek_gpu_model sarek_ptx sarek_cuda_headers)
  # In a folder of its own, so that other tests have Sarek's kernels in its place.
  sarek_double(cublas 13 cublas.cc double_cuda sarek_cuda_headers)
  set_target_properties(double_cublas PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SAREK_DOUBLES}/cublas)
  sarek_double(nvrtc ${major} nvrtc.cc sarek_cuda_headers)
  target_compile_definitions(double_nvrtc PRIVATE SAREK_REAL_LIBRARY="${SAREK_NVRTC}"
    SAREK_DOUBLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}" SAREK_TOOLKIT_INCLUDE="${SAREK_CUDA_INCLUDE}")
  # The back end looks for the built-ins beside what it takes for NVRTC.
  cmake_path(GET SAREK_NVRTC PARENT_PATH folder)
  file(GLOB builtins RELATIVE ${folder} ${folder}/libnvrtc-builtins.so.*)
  file(MAKE_DIRECTORY ${SAREK_DOUBLES})
  foreach(name IN LISTS builtins)
    file(CREATE_LINK ${folder}/${name} ${SAREK_DOUBLES}/${name} SYMBOLIC)
  endforeach()

  sarek_sources(sources ptx/tests)
  add_executable(sarek_ptx_tests ${sources})
  target_link_libraries(sarek_ptx_tests PRIVATE
    sarek_ptx double_cuda sarek_cuda_headers GTest::gmock GTest::gtest_main)
  target_compile_options(sarek_ptx_tests PRIVATE -O1)
  # With the older kind of search path, a real driver on LD_LIBRARY_PATH cannot come first.
  target_link_options(sarek_ptx_tests PRIVATE LINKER:--disable-new-dtags)
  gtest_discover_tests(sarek_ptx_tests DISCOVERY_MODE PRE_TEST)
endif()

if(SAREK_HAS_HIP AND SAREK_HIPRTC)
  set(major 7)  # The one that the back end tries first.
  sarek_double(amdhip64 ${major} "hip_runtime.cc;hip_image.cc;grid_runner.cc"
               sarek_gpu_model sarek_scratch sarek_hip_headers)
  sarek_double(hiprtc ${major} hiprtc.cc sarek_host_compiler sarek_hip_headers)
  target_compile_definitions(double_amdhip64 PRIVATE SAREK_DOUBLE_MAJOR=${major})
  target_compile_definitions(double_hiprtc PRIVATE SAREK_REAL_LIBRARY="${SAREK_HIPRTC}")
endif()
