# What all of Sarek's targets have in common.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The interpreter defines results to the bit, so the host compiler must not contract either.
add_compile_options(-Wall -Wextra -Wshadow -Wswitch-enum -ffp-contract=off
                    -fno-semantic-interposition $<$<BOOL:${SAREK_WERROR}>:-Werror>)

# gold links the static LLVM several times as fast as the default linker.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=gold SAREK_HAVE_GOLD)
if(SAREK_HAVE_GOLD)
  add_link_options(-fuse-ld=gold)
endif()

# sarek_library(NAME SOURCES files... [PUBLIC targets...] [PRIVATE targets...])
# An internal layer. Its headers are included by their path from the project's root.
function(sarek_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()
