add_executable(sarek_sequences sequences_test.cc)
target_link_libraries(sarek_sequences PRIVATE sarek sarek_searches GTest::gtest_main)
