find_package(CLI11 CONFIG REQUIRED)

# The command is a client of the public API. Below that it sees only tooling.h, npy_header.h and
# ir/support/.
sarek_library(sarek_readers SOURCES element_type.cc json_node.cc npy.cc program.cc
              PUBLIC nlohmann_json::nlohmann_json absl::strings absl::str_format)
target_include_directories(sarek_readers PUBLIC ../include)
sarek_library(sarek_programs SOURCES program_run.cc PUBLIC sarek sarek_readers)
add_executable(sarek_cli commands.cc device_rates.cc exec.cc graph.cc main.cc profile.cc profile_summary.cc progress.cc)
file(READ profile_page.html profile_page)
file(CONFIGURE OUTPUT generated/profile_page.inc CONTENT "R\"page(@profile_page@)page\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profile_page.html)
target_include_directories(sarek_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(sarek_cli PRIVATE sarek_programs CLI11::CLI11 Threads::Threads ${CMAKE_DL_LIBS})
# Nothing in it is hot, and it is among the slowest to compile.
target_compile_options(sarek_cli PRIVATE -O1)
target_compile_definitions(sarek_cli PRIVATE SAREK_VERSION="${PROJECT_VERSION}")
set_target_properties(sarek_cli PROPERTIES OUTPUT_NAME sarek)
