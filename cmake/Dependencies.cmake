# Third-party libraries. setup.sh installs them on Debian 12.

find_package(Threads REQUIRED)
# Locks are the standard library's: Debian builds absl::Mutex with its deadlock detector, which
# takes a global lock on every acquisition and can abort the process.
if(NOT TARGET absl::strings)
  find_package(absl CONFIG REQUIRED)
endif()
add_library(sarek_absl INTERFACE)
target_link_libraries(sarek_absl INTERFACE
  absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::function_ref
  absl::hash absl::status absl::statusor absl::strings absl::str_format Threads::Threads)

if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json CONFIG REQUIRED)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(SLEEF REQUIRED sleef)
pkg_check_modules(ISL REQUIRED IMPORTED_TARGET isl)

# Clang and LLVM are linked statically and kept out of the library's exports: GPU drivers load
# LLVMs of their own, and some load orders crash if two are visible.
find_package(LLVM 19.1 CONFIG REQUIRED HINTS /usr/lib/llvm-19)
llvm_map_components_to_libnames(llvm_libraries orcjit passes native)
add_library(sarek_llvm INTERFACE)
target_include_directories(sarek_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(sarek_llvm INTERFACE ${llvm_libraries})

if(SAREK_FRONTEND)
  # Debian's CMake package for Clang ties these archives to the shared LLVM, so they are named here.
  add_library(sarek_clang INTERFACE)
  foreach(part Frontend Driver Parse Serialization Sema APINotes Edit Analysis ASTMatchers AST
               Support Lex Basic)
    find_library(SAREK_CLANG_${part} libclang${part}.a HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
    target_link_libraries(sarek_clang INTERFACE ${SAREK_CLANG_${part}})
  endforeach()
  llvm_map_components_to_libnames(llvm_libraries
    option frontendopenmp frontendhlsl frontenddriver profiledata windowsdriver)
  target_link_libraries(sarek_clang INTERFACE ${llvm_libraries} sarek_llvm)
  find_file(SAREK_OPENCL_BASE_HEADER opencl-c-base.h REQUIRED
            HINTS ${LLVM_LIBRARY_DIRS}/clang/${LLVM_VERSION_MAJOR}/include)
endif()
