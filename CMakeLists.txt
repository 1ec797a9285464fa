cmake_minimum_required(VERSION 3.25)
# LLVM's package configuration runs checks in C.
project(sarek VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Runs CUDA C++ and OpenCL C kernels, and fuses their launches")

option(SAREK_FRONTEND "Build the Clang front end. Without it, modules are IR text" ON)
option(SAREK_TESTS "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(SAREK_INSTALL "Build the command, and install it with the library" ${PROJECT_IS_TOP_LEVEL})
option(SAREK_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})
option(SAREK_INCREMENTAL "Compile file by file: slower at first, and quicker after an edit" OFF)

if(SKBUILD)
  include(cmake/Prerequisites.cmake)
endif()
include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Sdks.cmake)

add_subdirectory(ir)
add_subdirectory(policy)
add_subdirectory(backends)
add_subdirectory(jit)
add_subdirectory(runtime)

if(SKBUILD)
  include(cmake/Wheel.cmake)
elseif(SAREK_INSTALL)
  include(cmake/Install.cmake)
endif()

if(SAREK_TESTS)
  enable_testing()
  if(SAREK_FRONTEND)
    add_subdirectory(docs/examples)
  endif()
  add_subdirectory(tests)
endif()
if(SAREK_TESTS AND SAREK_FRONTEND)
  add_subdirectory(benchmarks)
endif()

if(NOT SAREK_INCREMENTAL)
  sarek_batch_sources(${PROJECT_SOURCE_DIR})
endif()
