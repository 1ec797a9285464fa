find_package(benchmark CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

add_executable(sarek_benchmarks prover_benchmark.cc queue_benchmark.cc replay_benchmark.cc)
target_link_libraries(sarek_benchmarks PRIVATE sarek_runtime sarek_test_load benchmark::benchmark_main)
target_compile_definitions(sarek_benchmarks PRIVATE SAREK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

sarek_library(sarek_timing SOURCES timing.cc PUBLIC sarek)
sarek_library(sarek_contents SOURCES contents.cc PUBLIC sarek_programs)

# The GPU kit's harness. Of the back ends it takes only the loading of a driver.
add_executable(sarek_ways ways/main.cc ways/way.cc)
target_link_libraries(sarek_ways PRIVATE sarek_contents sarek_timing CLI11::CLI11)
target_compile_definitions(sarek_ways PRIVATE SAREK_HAS_CUDA=$<BOOL:${SAREK_HAS_CUDA}>)
if(SAREK_HAS_CUDA)
  target_sources(sarek_ways PRIVATE
    ways/cuda_stream.cc ways/nvcc_kernels.cc ways/nvcc_run.cc ways/single_kernels.cc)
  target_link_libraries(sarek_ways PRIVATE sarek_driver sarek_cuda_headers)
endif()

# The whole applications use only the public API.
add_executable(sarek_applications
  applications/cavity.cc applications/instance.cc applications/language_model.cc
  applications/main.cc applications/measurements.cc applications/training.cc
  applications/waves.cc applications/weights.cc)
target_link_libraries(sarek_applications PRIVATE sarek_timing CLI11::CLI11)
target_compile_definitions(sarek_applications PRIVATE
  SAREK_APPLICATIONS="${CMAKE_CURRENT_SOURCE_DIR}/applications")

find_package(OpenCL QUIET)
if(SAREK_HAS_OPENCL AND OpenCL_FOUND)
  add_executable(sarek_opencl_benchmarks opencl_benchmark.cc)
  target_link_libraries(sarek_opencl_benchmarks PRIVATE
                        sarek sarek_opencl_headers OpenCL::OpenCL benchmark::benchmark_main)
else()
  sarek_leave_out("the comparison with raw OpenCL" "OpenCL was not found")
endif()

# The loops by hand are built by this compiler and, if it is there, by Clang. The faster counts.
set(by_hand_flags -std=c++20 -O3 -march=native -fopenmp -ffast-math -fPIC -I${PROJECT_SOURCE_DIR})
find_program(SAREK_CLANG clang++-19)
find_file(SAREK_CLANG_OPENMP libomp.so.5 PATHS /usr/lib/llvm-19/lib NO_DEFAULT_PATH)
set(compilers ${CMAKE_CXX_COMPILER})
if(SAREK_CLANG AND SAREK_CLANG_OPENMP)
  list(APPEND compilers ${SAREK_CLANG})
endif()
foreach(compiler IN LISTS compilers)
  cmake_path(GET compiler FILENAME name)
  set(module ${CMAKE_CURRENT_BINARY_DIR}/by_hand_${name}.so)
  # Linked with -ffast-math, it would have the whole process flush denormals.
  add_custom_command(OUTPUT ${module} DEPENDS by_hand.cc by_hand.h
    COMMAND ${compiler} ${by_hand_flags} -w -c ${CMAKE_CURRENT_SOURCE_DIR}/by_hand.cc -o ${module}.o
    COMMAND ${compiler} -fopenmp -shared ${module}.o -o ${module} -lm)
  list(APPEND modules ${module})
endforeach()
list(JOIN modules "\",\"" module_list)

add_executable(sarek_workloads workload_benchmark.cc)
add_custom_target(sarek_by_hand DEPENDS ${modules})
add_dependencies(sarek_workloads sarek_by_hand)
target_link_libraries(sarek_workloads PRIVATE
  sarek_contents sarek_timing benchmark::benchmark ${CMAKE_DL_LIBS})
target_compile_definitions(sarek_workloads PRIVATE
  SAREK_BY_HAND="${module_list}" SAREK_WORKLOADS="${CMAKE_CURRENT_SOURCE_DIR}/workloads")

if(TARGET sarek_platform_tests)
  add_executable(sarek_opencl_enqueue opencl_enqueue.cc)
  target_include_directories(sarek_opencl_enqueue SYSTEM PRIVATE ${SAREK_OPENCL_INCLUDE})
  target_compile_definitions(sarek_opencl_enqueue PRIVATE CL_TARGET_OPENCL_VERSION=120)
  target_link_libraries(sarek_opencl_enqueue PRIVATE benchmark::benchmark_main ${SAREK_OPENCL_LOADER})
endif()
