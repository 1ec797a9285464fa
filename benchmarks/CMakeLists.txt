find_package(benchmark CONFIG REQUIRED)

add_executable(sarek_benchmarks prover_benchmark.cc queue_benchmark.cc replay_benchmark.cc)
target_link_libraries(sarek_benchmarks PRIVATE sarek_runtime sarek_test_load benchmark::benchmark_main)
target_compile_definitions(sarek_benchmarks PRIVATE SAREK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Like the conformance suite, this uses only the public API.
add_executable(sarek_device_benchmarks device_benchmark.cc)
target_link_libraries(sarek_device_benchmarks PRIVATE sarek sarek_test_load benchmark::benchmark_main)

find_package(OpenCL QUIET)
if(SAREK_HAS_OPENCL AND OpenCL_FOUND)
  add_executable(sarek_opencl_benchmarks opencl_benchmark.cc)
  target_link_libraries(sarek_opencl_benchmarks PRIVATE
                        sarek sarek_opencl_headers OpenCL::OpenCL benchmark::benchmark_main)
else()
  sarek_leave_out("the comparison with raw OpenCL" "OpenCL was not found")
endif()
