add_executable(sarek_example layer.cc)
target_link_libraries(sarek_example PRIVATE sarek::sarek)

foreach(name decode heat tour)
  add_executable(sarek_${name} ${name}.cc)
  target_link_libraries(sarek_${name} PRIVATE sarek::sarek)
endforeach()

find_package(CLI11 CONFIG QUIET)
find_library(SAREK_PCRE2 pcre2-8)
if(SAREK_PCRE2 AND CLI11_FOUND)
  add_executable(sarek_chat chat/llama.cc chat/main.cc chat/model_files.cc chat/tokenizer.cc)
  target_link_libraries(sarek_chat PRIVATE sarek::sarek CLI11::CLI11 nlohmann_json::nlohmann_json ${SAREK_PCRE2})
  target_compile_definitions(sarek_chat PRIVATE SAREK_CHAT_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/chat/chat.cu")
else()
  sarek_leave_out("the chat example" "PCRE2 or CLI11 was not found")
endif()

find_library(SAREK_CLBLAST clblast)
find_package(OpenCL QUIET)
if(SAREK_HAS_OPENCL AND SAREK_CLBLAST AND OpenCL_FOUND)
  add_executable(sarek_clblast clblast.cc)
  target_link_libraries(sarek_clblast PRIVATE
                        sarek::sarek sarek_opencl_headers OpenCL::OpenCL ${SAREK_CLBLAST})
else()
  sarek_leave_out("the CLBlast example" "CLBlast or OpenCL was not found")
endif()

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_executable(sarek_halo halo.cc)
  target_link_libraries(sarek_halo PRIVATE sarek::sarek MPI::MPI_C)
  target_compile_definitions(sarek_halo PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
else()
  sarek_leave_out("the MPI example" "MPI was not found")
endif()

# Each example of docs/fusion.md must become one launch, by the rule that the page names.
if(TARGET sarek_toolkit)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/rules.cu)
  add_custom_command(OUTPUT rules DEPENDS ${source} sarek_nvcc
                     COMMAND sarek_nvcc -Werror all-warnings ${source} -o rules VERBATIM)
  add_custom_target(sarek_rules ALL DEPENDS rules)
  add_dependencies(sarek_rules sarek_toolkit)

  # sarek_rule_test(RULE assignments...). A report adds to its file, so that is removed first.
  function(sarek_rule_test rule)
    add_test(NAME Example.Rule.${rule} COMMAND
      env SAREK_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache SAREK_COMPILE=synchronous SAREK_EXPLAIN=1
          SAREK_REPORT=${rule}.json ${ARGN} sh -c "rm -f $0.json && ./rules $0 && cat $0.json" ${rule})
    set_tests_properties(Example.Rule.${rule} PROPERTIES
      PASS_REGULAR_EXPRESSION "sarek: fused [^(]*\\(${rule}\\).*\"submitted\":2,\"issued\":1}")
  endfunction()

  foreach(rule epilogue thread group prologue boundary horizontal)
    sarek_rule_test(${rule} SAREK_DEVICE=cpu)
  endforeach()
  sarek_rule_test(tiling SAREK_DEVICE=cpu SAREK_CPU_THREADS=2 SAREK_CPU_CACHE_KIB=512)
  if(SAREK_HAS_CUDA)
    sarek_rule_test(last-group SAREK_DEVICE=cuda LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/doubles)
  endif()
endif()
