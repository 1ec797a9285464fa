# The OpenCL platform, as an installable client driver.
find_package(ZLIB REQUIRED)
sarek_sources(sources .)
add_library(sarek_icd MODULE ${sources})
target_include_directories(sarek_icd SYSTEM PRIVATE ${SAREK_OPENCL_INCLUDE})
target_link_libraries(sarek_icd PRIVATE sarek_compat nlohmann_json::nlohmann_json ZLIB::ZLIB Threads::Threads)
set(deprecated 1_0 1_1 1_2 2_0 2_1 2_2)
list(TRANSFORM deprecated REPLACE .+ "CL_USE_DEPRECATED_OPENCL_\\0_APIS")
target_compile_definitions(sarek_icd PRIVATE CL_TARGET_OPENCL_VERSION=300 ${deprecated} SAREK_VERSION="${PROJECT_VERSION}")
# The loader exports the same names, and must not get our own calls of them.
target_link_options(sarek_icd PRIVATE LINKER:--no-undefined LINKER:-z,nodelete LINKER:-Bsymbolic
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(sarek_icd PROPERTIES OUTPUT_NAME sarek_opencl CXX_VISIBILITY_PRESET default)
add_dependencies(sarek_cli sarek_icd)
