# The compiler driver, and a folder in the shape of NVIDIA's toolkit. All are clients of the API.
set(toolkit ${PROJECT_BINARY_DIR}/${SAREK_TOOLKIT})

sarek_library(sarek_cuda_image SOURCES image.cc PUBLIC sarek sarek_absl PRIVATE nlohmann_json::nlohmann_json)

sarek_sources(sources driver)
add_executable(sarek_nvcc ${sources})
target_link_libraries(sarek_nvcc PRIVATE sarek_cuda_image)
target_compile_definitions(sarek_nvcc PRIVATE SAREK_VERSION="${PROJECT_VERSION}"
  SAREK_TOOLKIT="${SAREK_TOOLKIT}" SAREK_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang++")
set_target_properties(sarek_nvcc PROPERTIES OUTPUT_NAME sarek-nvcc)
# CMake looks for the second.
file(MAKE_DIRECTORY ${toolkit}/bin ${toolkit}/nvvm/libdevice)
file(CREATE_LINK ../../../../bin/sarek-nvcc ${toolkit}/bin/nvcc SYMBOLIC)
file(CREATE_LINK lib64 ${toolkit}/lib SYMBOLIC)

# sarek_toolkit_library(NAME files...)
# It has no soname, and NVIDIA's names for it are linker scripts. So a program records its whole
# path, and finds it whichever linker made it, with no search path.
function(sarek_toolkit_library name)
  add_library(sarek_${name} SHARED ${ARGN})
  set_target_properties(sarek_${name} PROPERTIES NO_SONAME ON LINKER_LANGUAGE CXX CXX_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${toolkit}/lib64)
  target_link_options(sarek_${name} PRIVATE LINKER:--no-undefined LINKER:-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  foreach(file lib${name}.so lib${name}_static.a)
    file(CONFIGURE OUTPUT ${toolkit}/lib64/${file} CONTENT "INPUT(libsarek_${name}.so)\n")
  endforeach()
endfunction()

sarek_sources(sources runtime)
sarek_toolkit_library(cudart ${sources})
target_include_directories(sarek_cudart SYSTEM PRIVATE ${toolkit}/include)
target_link_libraries(sarek_cudart PRIVATE sarek_compat sarek_cuda_image)

# The libraries are CUDA programs, and the driver compiles them.
file(GLOB read_by_libraries CONFIGURE_DEPENDS external.h libraries/*.cuh ${toolkit}/include/*.h)
foreach(name cublas curand)
  file(GLOB sources CONFIGURE_DEPENDS libraries/${name}*.cu)
  set(objects)
  foreach(source ${sources})
    cmake_path(GET source STEM stem)
    add_custom_command(OUTPUT ${stem}.o DEPENDS ${source} ${read_by_libraries} sarek_nvcc
      COMMAND sarek_nvcc -std=c++20 -O2 -Xcompiler -fPIC,-Wall,-Wextra,-Wno-sign-compare,-Werror -Werror all-warnings
              -c ${source} -o ${stem}.o VERBATIM)
    list(APPEND objects ${stem}.o)
  endforeach()
  sarek_toolkit_library(${name} ${objects})
  # By its name, since CMake would record a path that is relative to the build folder.
  target_link_libraries(sarek_${name} PRIVATE -L${toolkit}/lib64 -lsarek_cudart)
  set_target_properties(sarek_${name} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  add_dependencies(sarek_${name} sarek_cudart)
endforeach()

# Build files name these, though the program needs nothing of them.
foreach(file libcublasLt.a libcuda.a libcudadevrt.a libculibos.a libnvidia-ml.a libnvToolsExt.a)
  file(CONFIGURE OUTPUT ${toolkit}/lib64/${file} CONTENT "!<arch>\n")
endforeach()

add_custom_target(sarek_toolkit DEPENDS sarek_nvcc sarek_cudart sarek_cublas sarek_curand)
