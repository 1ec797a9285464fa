if(NOT SAREK_FRONTEND)
  message(STATUS "Sarek: no Clang front end; modules must be IR text")
  sarek_library(sarek_frontend SOURCES absent.cc PUBLIC sarek_ir)
  return()
endif()

file(READ cuda_prelude.cuh cuda_prelude)
file(READ ${SAREK_OPENCL_BASE_HEADER} opencl_base_header)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             cuda_prelude.cuh ${SAREK_OPENCL_BASE_HEADER})
configure_file(embedded_headers.cc.in embedded_headers.cc @ONLY)

sarek_library(sarek_frontend
  SOURCES builtins.cc frontend.cc lower_calls.cc lower_expressions.cc lower_statements.cc
          lowering.cc ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cc
  PUBLIC sarek_ir
  PRIVATE sarek_clang)
# GCC sees a null pointer on an impossible path through Clang's inline LazyOffsetPtr::get.
target_compile_options(sarek_frontend PRIVATE -Wno-nonnull)
