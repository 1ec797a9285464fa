find_package(GTest CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
include(GoogleTest)

# One executable, because each link of the static LLVM takes seconds. ctest runs each test in a
# process of its own, so grants and switches do not leak between them.
add_executable(sarek_tests
  support/faulty_device.cc support/process.cc support/random_kernel.cc
  affine_property_test.cc affine_test.cc cli_test.cc cpu_test.cc frontend_test.cc
  fusion_property_test.cc fusion_test.cc interpreter_test.cc ir_test.cc language_test.cc
  policy_test.cc queue_test.cc)
target_link_libraries(sarek_tests PRIVATE
  sarek_runtime GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
target_compile_options(sarek_tests PRIVATE -O1)
target_compile_definitions(sarek_tests PRIVATE
  SAREK_COMMAND="$<TARGET_FILE:sarek_cli>" SAREK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(sarek_tests sarek_cli)
gtest_discover_tests(sarek_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

add_test(NAME Example.FusesTheLayer COMMAND sarek_example
         ${PROJECT_SOURCE_DIR}/docs/examples/layer.cu)
set_tests_properties(Example.FusesTheLayer PROPERTIES
                     PASS_REGULAR_EXPRESSION "3 launches submitted, 1 issued\ny\\[0\\] = 1\\.7615")
