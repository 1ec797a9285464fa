if(NOT SAREK_FRONTEND)
  message(STATUS "Sarek: no Clang front end; modules must be IR text")
  sarek_library(sarek_frontend SOURCES absent.cc build_options.cc PUBLIC sarek_ir PRIVATE sarek_llvm)
  return()
endif()

file(GLOB headers CONFIGURE_DEPENDS headers/*.h)
foreach(header ${headers} ${SAREK_OPENCL_BASE_HEADER})
  file(READ ${header} text)
  get_filename_component(name ${header} NAME)
  string(APPEND embedded_files "\n{\"${name}\", R\"embedded(${text})embedded\"},")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
endforeach()
configure_file(embedded_headers.cc.in embedded_headers.cc @ONLY)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(REMOVE_ITEM sources absent.cc)
sarek_library(sarek_frontend
  SOURCES ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cc
  PUBLIC sarek_ir
  PRIVATE sarek_clang)
# GCC sees a null pointer on an impossible path through Clang's inline LazyOffsetPtr::get.
target_compile_options(sarek_frontend PRIVATE -Wno-nonnull)
