find_package(benchmark CONFIG REQUIRED)

add_executable(sarek_benchmarks chain_benchmark.cc prover_benchmark.cc queue_benchmark.cc)
target_link_libraries(sarek_benchmarks PRIVATE sarek_runtime benchmark::benchmark_main)
target_compile_definitions(sarek_benchmarks PRIVATE SAREK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
