find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# The command is a client of the public API. Below that it sees only runtime/tooling.h.
add_executable(sarek_cli commands.cc element_type.cc graph.cc main.cc npy.cc program.cc program_run.cc)
target_include_directories(sarek_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sarek_cli PRIVATE sarek CLI11::CLI11 nlohmann_json::nlohmann_json
                      absl::strings absl::str_format)
target_compile_definitions(sarek_cli PRIVATE SAREK_VERSION="${PROJECT_VERSION}")
set_target_properties(sarek_cli PROPERTIES OUTPUT_NAME sarek)
