find_library(SAREK_OPENCL_LOADER OpenCL)
if(NOT SAREK_OPENCL_LOADER)
  sarek_leave_out("the tests of the OpenCL platform" "no loader was found; install ocl-icd-opencl-dev")
  return()
endif()

sarek_sources(sources .)
add_executable(sarek_platform_tests ${sources} ../../support/command.cc)
target_include_directories(sarek_platform_tests SYSTEM PRIVATE ${SAREK_OPENCL_INCLUDE})
target_link_libraries(sarek_platform_tests PRIVATE
  sarek_scratch sarek_absl GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json ${SAREK_OPENCL_LOADER})
target_compile_definitions(sarek_platform_tests PRIVATE CL_TARGET_OPENCL_VERSION=300 CL_USE_DEPRECATED_OPENCL_1_2_APIS
  SAREK_COMMAND="$<TARGET_FILE:sarek_cli>" SAREK_ICD="$<TARGET_FILE:sarek_icd>" SAREK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(sarek_platform_tests sarek_cli)
gtest_discover_tests(sarek_platform_tests DISCOVERY_MODE PRE_TEST TEST_FILTER Clients.*)

# sarek_test_platform(NAME DEVICE assignments...)
function(sarek_test_platform name device)
  add_test(NAME Platform.${name} COMMAND env ${counted} ${ARGN}
    $<TARGET_FILE:sarek_cli> exec --device ${device} -- $<TARGET_FILE:sarek_platform_tests> --gtest_brief=1 --gtest_filter=-Clients.*)
  set_tests_properties(Platform.${name} PROPERTIES TIMEOUT 300)
endfunction()

sarek_test_platform(cpu cpu)
sarek_test_platform(interpreter interpreter)
sarek_test_platform(opencl opencl)
if(SAREK_HAS_VULKAN)
  sarek_test_platform(vulkan vulkan)
endif()
if(SAREK_HAS_CUDA)
  sarek_test_platform(cuda_double cuda LD_LIBRARY_PATH=${SAREK_DOUBLES})
endif()
