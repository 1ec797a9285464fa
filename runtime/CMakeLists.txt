# The tests link these objects directly, to reach the layers below the API.
sarek_sources(sources api debug execute launch memory profile schedule submission sync)
add_library(sarek_runtime OBJECT ${sources})
target_include_directories(sarek_runtime PUBLIC include)
target_link_libraries(sarek_runtime PUBLIC sarek_jit sarek_backends sarek_frontend nlohmann_json::nlohmann_json)

add_library(sarek SHARED)
add_library(sarek::sarek ALIAS sarek)
target_include_directories(sarek PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(sarek PUBLIC cxx_std_20)
target_link_libraries(sarek PRIVATE sarek_runtime)
# Its handlers for the exit of threads and of the process need it to stay loaded.
target_link_options(sarek PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--gc-sections
  LINKER:--no-undefined)
# The public structs grow from one minor version to the next.
set_target_properties(sarek PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(SAREK_INSTALL OR SAREK_TESTS)
  add_subdirectory(cli)
  # Python and the programs that the driver builds have no sanitizer, and the library would need one.
  if(SAREK_FRONTEND AND NOT SAREK_IS_SANITIZED)
    add_subdirectory(compat)
    if(SAREK_TESTS OR SKBUILD)
      add_subdirectory(python)
    endif()
  endif()
endif()
