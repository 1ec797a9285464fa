# pip installs no system packages, and CMake would stop at the first that it misses. This names all.

set(missing)
# sarek_require(DEBIAN_PACKAGE file|library|program NAME)
function(sarek_require package kind name)
  set(llvm /usr/lib/llvm-19 ${LLVM_DIR}/../../.. ${LLVM_ROOT} ${CMAKE_PREFIX_PATH})
  cmake_language(CALL find_${kind} found NAMES ${name} NO_CACHE HINTS ${llvm}
                 PATH_SUFFIXES bin include lib lib/clang/19/include)
  if(NOT found)
    set(missing ${missing} ${package} PARENT_SCOPE)
  endif()
endfunction()

sarek_require(pkg-config program "pkg-config;pkgconf")
sarek_require(clang-19 program clang++)
sarek_require(llvm-19-dev library libLLVMOrcJIT.a)
sarek_require(libclang-19-dev library libclangSema.a)
sarek_require(libclang-common-19-dev file opencl-c-base.h)
sarek_require(libzstd-dev file zstd.h)
sarek_require(zlib1g-dev file zlib.h)
sarek_require(libabsl-dev file absl/base/config.h)
sarek_require(libisl-dev file isl/ctx.h)
sarek_require(libgmp-dev file gmp.h)
sarek_require(libsleef-dev file sleef.h)
sarek_require(libcli11-dev file CLI/CLI.hpp)
sarek_require(nlohmann-json3-dev file nlohmann/json.hpp)
if(NOT opencl IN_LIST SAREK_WITHOUT)
  sarek_require(opencl-c-headers file CL/cl.h)
endif()
find_package(Python QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  list(APPEND missing python3-dev)
endif()

if(missing)
  # Debian's LLVM names this in its CMake package.
  if(llvm-19-dev IN_LIST missing)
    list(APPEND missing libpolly-19-dev)
  endif()
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Sarek is built from source, and needs system packages that are missing. On Debian 12:\n"
          "  sudo apt-get install ${missing}\n"
          "In a checkout, `./setup.sh wheel` installs those and the GPU back ends' headers, and builds a wheel.")
endif()
