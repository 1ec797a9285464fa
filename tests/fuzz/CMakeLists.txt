# Only the `fuzz` preset builds it, with libFuzzer's hooks everywhere. Others give clang-tidy its flags.
add_executable(sarek_fuzz EXCLUDE_FROM_ALL
               fuzz_readers.cc ${PROJECT_SOURCE_DIR}/jit/cache/digest.cc
               ${PROJECT_SOURCE_DIR}/jit/cache/disk_cache.cc ${PROJECT_SOURCE_DIR}/jit/cache/stored_translation.cc
               ${PROJECT_SOURCE_DIR}/ir/frontend/build_options.cc)
target_link_libraries(sarek_fuzz PRIVATE sarek_ir sarek_policy sarek_readers sarek_scratch sarek_llvm)
target_link_options(sarek_fuzz PRIVATE -fsanitize=fuzzer)
