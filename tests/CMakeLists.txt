find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

sarek_library(sarek_scratch SOURCES support/scratch.cc)
add_subdirectory(doubles)
add_compile_options(-O1)

sarek_library(sarek_test_load SOURCES support/load.cc)
target_include_directories(sarek_test_load PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
sarek_library(sarek_test_support SOURCES support/random_kernel.cc
              PUBLIC GTest::gmock sarek_ir sarek_scratch sarek_test_load)

add_subdirectory(conformance)
add_subdirectory(fuzz)
# The rest needs Clang. The suite can take its kernels from SAREK_TEST_IR.
if(NOT SAREK_FRONTEND)
  return()
endif()

sarek_library(sarek_searches
  SOURCES support/grid_search.cc support/random_grids.cc support/random_launches.cc support/sequence_search.cc
  PUBLIC sarek_test_support)
add_subdirectory(kit)

# One executable, because each link of the static LLVM takes seconds. ctest runs each test in a
# process of its own, so grants and switches do not leak between them.
sarek_sources(sources . backends ir jit policy runtime)
list(REMOVE_ITEM sources backends/driver_test.cc backends/gpu_kernels_test.cc
     backends/native_code_test.cc backends/pocl_images_test.cc backends/registers_test.cc runtime/allocations_test.cc)
add_executable(sarek_tests ${sources}
  support/command.cc support/faulty_device.cc support/random_accesses.cc support/random_objects.cc)
target_link_libraries(sarek_tests PRIVATE
  sarek_runtime sarek_searches GTest::gtest_main nlohmann_json::nlohmann_json)
target_compile_definitions(sarek_tests PRIVATE
  SAREK_COMMAND="$<TARGET_FILE:sarek_cli>" SAREK_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  SAREK_HOST_COMPILER="${CMAKE_CXX_COMPILER}" SAREK_NEWER_HIPRTC="${SAREK_NEWER_HIPRTC}")
foreach(name CUDA HIP OPENCL VULKAN)
  target_compile_definitions(sarek_tests PRIVATE SAREK_HAS_${name}=$<BOOL:${SAREK_HAS_${name}}>)
endforeach()
if(SAREK_HAS_CUDA OR SAREK_HAS_HIP)
  target_sources(sarek_tests PRIVATE backends/driver_test.cc)
endif()
if(SAREK_HAS_CUDA)
  target_sources(sarek_tests PRIVATE backends/gpu_kernels_test.cc backends/native_code_test.cc)
endif()
if(SAREK_HAS_HIP)
  target_sources(sarek_tests PRIVATE support/amd_code.cc)
  target_link_libraries(sarek_tests PRIVATE sarek_hip_headers)
endif()
if(SAREK_HAS_OPENCL)
  target_sources(sarek_tests PRIVATE backends/pocl_images_test.cc)
  target_link_libraries(sarek_tests PRIVATE sarek_opencl_headers)
endif()
if(SAREK_HAS_VULKAN)
  target_include_directories(sarek_tests SYSTEM PRIVATE ${SAREK_VULKAN_INCLUDE})
endif()
add_dependencies(sarek_tests sarek_cli)

# gtest_discover_tests cannot pass on a list, so the environment comes from a wrapper.
function(sarek_discover_tests target filter)
  set_target_properties(${target} PROPERTIES CROSSCOMPILING_EMULATOR "env;${ARGN}")
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER ${filter})
endfunction()

# These run on the CPU unless they say otherwise.
set(cache SAREK_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
set(counted ${cache} SAREK_COMPILE=synchronous)
set(with_doubles "Doubles/*:CudaDouble.*:Devices/Processes.*")
sarek_discover_tests(sarek_tests -${with_doubles} SAREK_DEVICE=cpu ${counted})
sarek_discover_tests(sarek_tests ${with_doubles} ${counted} LD_LIBRARY_PATH=${SAREK_DOUBLES})

# It replaces malloc, so it stands alone.
if(NOT SAREK_IS_SANITIZED)
  add_executable(sarek_allocations runtime/allocations_test.cc)
  target_link_libraries(sarek_allocations PRIVATE sarek sarek_test_support GTest::gtest_main)
  sarek_discover_tests(sarek_allocations * SAREK_DEVICE=cpu ${counted})
endif()

if(SAREK_HAS_CUDA AND SAREK_NVRTC)
  add_executable(sarek_registers backends/registers_test.cc)
  target_link_libraries(sarek_registers PRIVATE
    sarek_programs sarek_test_support sarek_cuda_headers GTest::gtest_main ${SAREK_NVRTC})
  target_compile_definitions(sarek_registers PRIVATE SAREK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # With the older kind of search path, NVRTC inherits it, and finds its built-ins.
  target_link_options(sarek_registers PRIVATE LINKER:--disable-new-dtags)
  sarek_discover_tests(sarek_registers * ${cache})
endif()

function(sarek_example_test name expected)
  add_test(NAME Example.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Example.${name} PROPERTIES ENVIRONMENT ${cache}
                       PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

sarek_example_test(FusesTheLayer "3 launches submitted, 1 issued\ny\\[0\\] = 1\\.7615" sarek_example)
sarek_example_test(PortsTheTutorialsProgram
  "300 launches submitted, 200 issued\nthe middle is at 0\\.0563"
  env SAREK_COMPILE=synchronous $<TARGET_FILE:sarek_heat>)
sarek_example_test(ToursTheApi "all results are right" sarek_tour)
sarek_example_test(ReplaysADecodeLoop
  "the bytes agree\nafter warm-up: 0 compilations, 0 proofs" sarek_decode)
if(TARGET sarek_clblast)
  sarek_example_test(RunsCLBlastBetweenFusedKernels
    "4 launches submitted, 2 issued\nx runs from 25 to 25" sarek_clblast)
endif()
set(two_ranks ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --mca btl self,vader --mca plm isolated -n 2)
if(TARGET sarek_halo AND SAREK_HAS_OPENCL)
  # PoCL offers as many devices as it is asked for.
  sarek_example_test(ExchangesHalosBetweenTwoRanks
    "2 ranks: 40 launches submitted, 20 issued on each\none rank alone agrees, after 0 compilations"
    env "POCL_DEVICES=pthread pthread" ${two_ranks} $<TARGET_FILE:sarek_halo> opencl)
endif()

if(TARGET sarek_toolkit)
  add_subdirectory(compat)
endif()

if(TARGET sarek_python)
  get_target_property(python sarek_python PYTHON)
  get_target_property(path sarek_python PYTHONPATH)
  file(GLOB files CONFIGURE_DEPENDS python/*_test.py)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM stem)
    string(REPLACE _test "" stem ${stem})
    add_test(NAME Python.${stem} COMMAND env ${counted} SAREK_DEVICE=cpu SAREK_DOUBLES=${SAREK_DOUBLES}
             PYTHONPATH=${path} PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/pycache
             ${python} -m pytest -q -rs -p no:cacheprovider ${file})
  endforeach()
endif()

add_test(NAME Applications.Agree COMMAND env ${cache} $<TARGET_FILE:sarek_applications>
         --device cpu --parts results --sizes 8 --edge 12 --width 64 --layers 2 --compared-passes 3)

if(SAREK_INSTALL AND NOT SAREK_IS_SANITIZED)
  foreach(way install headers debian fetch)
    add_test(NAME Package.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check ${PROJECT_BINARY_DIR} ${way})
  endforeach()
  # Both write the build's list of installed files.
  set_tests_properties(Package.install Package.debian PROPERTIES RESOURCE_LOCK manifest)
endif()
