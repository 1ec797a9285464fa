find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# The command is a client of the public API. Below that it sees only runtime/tooling.h.
sarek_library(sarek_programs SOURCES element_type.cc npy.cc program.cc program_run.cc
              PUBLIC sarek nlohmann_json::nlohmann_json absl::strings absl::str_format)
add_executable(sarek_cli commands.cc graph.cc main.cc)
target_link_libraries(sarek_cli PRIVATE sarek_programs CLI11::CLI11)
target_compile_definitions(sarek_cli PRIVATE SAREK_VERSION="${PROJECT_VERSION}")
set_target_properties(sarek_cli PROPERTIES OUTPUT_NAME sarek)
