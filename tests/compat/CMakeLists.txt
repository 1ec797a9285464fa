add_executable(sarek_driver_tests driver_test.cc ../support/command.cc)
target_link_libraries(sarek_driver_tests PRIVATE sarek_scratch sarek_absl GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
target_compile_definitions(sarek_driver_tests PRIVATE SAREK_COMMAND="$<TARGET_FILE:sarek_cli>"
  SAREK_TOOLKIT_FOLDER="${PROJECT_BINARY_DIR}/${SAREK_TOOLKIT}" SAREK_DOUBLES_FOLDER="${SAREK_DOUBLES}"
  SAREK_HAS_CUDA=$<BOOL:${SAREK_HAS_CUDA}>)
add_dependencies(sarek_driver_tests sarek_cli sarek_toolkit)
gtest_discover_tests(sarek_driver_tests DISCOVERY_MODE PRE_TEST)

# CUDA programs that check themselves. sarek-nvcc builds each once, and it runs on several devices.
function(sarek_cuda_program name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/${name}.cu)
  add_custom_command(OUTPUT ${name} DEPFILE ${name}.d DEPENDS ${source} sarek_nvcc
    COMMAND sarek_nvcc -Werror all-warnings -Xcompiler -Wall -MD -MF ${name}.d -MT ${name} ${source} -o ${name} ${ARGN}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(sarek_cuda_${name} ALL DEPENDS ${name})
  add_dependencies(sarek_cuda_${name} sarek_toolkit)
endfunction()

# sarek_run_cuda(PROGRAM WAY assignments and wrapper...)
function(sarek_run_cuda name way)
  add_test(NAME Unedited.${name}.${way} COMMAND
    env SAREK_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache ${ARGN} ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set_tests_properties(Unedited.${name}.${way} PROPERTIES TIMEOUT 120)
endfunction()

set(fused SAREK_COMPILE=synchronous)
sarek_cuda_program(runtime)
sarek_cuda_program(libraries -lcublas -lcurand)
sarek_run_cuda(runtime background SAREK_DEVICE=cpu)
sarek_run_cuda(runtime lazy SAREK_DEVICE=cpu ${fused} SAREK_LAZY_WAITS=1)
foreach(name runtime libraries)
  sarek_run_cuda(${name} cpu SAREK_DEVICE=cpu ${fused})
  if(SAREK_HAS_OPENCL)
    sarek_run_cuda(${name} opencl SAREK_DEVICE=opencl "POCL_DEVICES=pthread pthread" ${fused})
  endif()
  if(SAREK_HAS_VULKAN)
    sarek_run_cuda(${name} vulkan SAREK_DEVICE=vulkan ${fused})
  endif()
  if(SAREK_HAS_CUDA)
    sarek_run_cuda(${name} cuda_double SAREK_DEVICE=cuda ${fused} LD_LIBRARY_PATH=${SAREK_DOUBLES})
  endif()
endforeach()

find_file(SAREK_THRUST thrust/version.h PATHS /usr/include NO_DEFAULT_PATH)
if(SAREK_THRUST)
  sarek_cuda_program(thrust)
  sarek_run_cuda(thrust cpu SAREK_DEVICE=cpu ${fused})
else()
  sarek_leave_out("the test of Thrust" "Thrust was not found")
endif()

if(TARGET sarek_halo AND SAREK_HAS_OPENCL)
  find_package(MPI QUIET COMPONENTS C)
  list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  sarek_cuda_program(halo -DOMPI_SKIP_MPICXX ${includes} -lmpi)
  sarek_run_cuda(halo opencl SAREK_DEVICE=opencl "POCL_DEVICES=pthread pthread" ${two_ranks})
endif()
