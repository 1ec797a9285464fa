# What all of Sarek's targets have in common.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Unoptimised, a launch costs many times as much. An enclosing project's own code is not affected.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2)
  add_compile_definitions(NDEBUG)
endif()

# The interpreter defines results to the bit, so the host compiler must not contract either.
add_compile_options(-Wall -Wextra -Wshadow -Wswitch-enum -ffp-contract=off
                    -fno-semantic-interposition $<$<BOOL:${SAREK_WERROR}>:-Werror>)

string(REGEX MATCH "sanitize" SAREK_IS_SANITIZED "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}")

# gold links the static LLVM several times as fast as the default linker.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=gold SAREK_HAVE_GOLD)
# It cannot export the run time of Clang's sanitizers.
if(SAREK_HAVE_GOLD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_link_options(-fuse-ld=gold)
endif()

# sarek_sources(VARIABLE folders...)
function(sarek_sources variable)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# sarek_library(NAME SOURCES files... [PUBLIC targets...] [PRIVATE targets...])
# An internal layer. Its headers are included by their path from the project's root.
function(sarek_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# Most of a file's time goes on other people's headers, so a folder's files are compiled eight as
# one. Private names must therefore differ within a folder.
function(sarek_batch_sources directory)
  get_property(targets DIRECTORY ${directory} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(GET source PARENT_PATH folder)
      string(MAKE_C_IDENTIFIER "${target}_${folder}" folder)
      list(LENGTH seen_${folder} count)
      list(APPEND seen_${folder} ${source})
      math(EXPR batch "${count} / 8")
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
      set_source_files_properties(${source} TARGET_DIRECTORY ${target}
                                  PROPERTIES UNITY_GROUP ${folder}${batch})
    endforeach()
  endforeach()
  get_property(inner DIRECTORY ${directory} PROPERTY SUBDIRECTORIES)
  foreach(each IN LISTS inner)
    sarek_batch_sources(${each})
  endforeach()
endfunction()
