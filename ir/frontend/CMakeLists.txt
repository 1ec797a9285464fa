if(NOT SAREK_FRONTEND)
  message(STATUS "Sarek: no Clang front end; modules must be IR text")
  sarek_library(sarek_frontend SOURCES absent.cc build_options.cc PUBLIC sarek_ir PRIVATE sarek_llvm)
  return()
endif()

set(SAREK_TOOLKIT lib/sarek/cuda CACHE INTERNAL "Below the build folder, or the installation's prefix")
set(toolkit ${PROJECT_BINARY_DIR}/${SAREK_TOOLKIT})
include(headers/layout.cmake)

function(embed path name)
  file(READ ${path} text)
  set_property(DIRECTORY APPEND_STRING PROPERTY EMBEDDED "\n{\"${name}\", R\"embedded(${text})embedded\"},")
endfunction()
get_property(names DIRECTORY PROPERTY WRITTEN_HEADERS)
# include_watcher.h does their job.
list(REMOVE_ITEM names sarek_hide_macros.h sarek_show_macros.h)
foreach(name ${names})
  embed(${toolkit}/include/${name} built-in/${name})
endforeach()
file(GLOB others CONFIGURE_DEPENDS headers/opencl/*.h headers/stand_ins/*.h)
foreach(header ${others} ${SAREK_OPENCL_BASE_HEADER})
  cmake_path(GET header FILENAME name)
  embed(${header} stand-ins/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
endforeach()
get_property(embedded_files DIRECTORY PROPERTY EMBEDDED)
configure_file(embedded_headers.cc.in embedded_headers.cc @ONLY)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(REMOVE_ITEM sources absent.cc)
sarek_library(sarek_frontend
  SOURCES ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cc
  PUBLIC sarek_ir
  PRIVATE sarek_clang)
# GCC sees a null pointer on an impossible path through Clang's inline LazyOffsetPtr::get.
target_compile_options(sarek_frontend PRIVATE -Wno-nonnull)
target_compile_definitions(sarek_frontend PRIVATE SAREK_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang++")
