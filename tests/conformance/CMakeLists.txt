# The one suite that every back end must pass. It uses only the public API, so it also runs against
# the library of a build without Clang.
sarek_sources(sources .)
add_executable(sarek_conformance ${sources})
target_link_libraries(sarek_conformance PRIVATE sarek sarek_test_support)

if(NOT SAREK_FRONTEND)
  return()
endif()

# sarek_conform(NAME [EXCEPT patterns] [FORBID regex] COMMAND assignments and wrapper...)
function(sarek_conform name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCEPT;FORBID" "COMMAND")
  add_test(NAME Conformance.${name} COMMAND env
    ${arg_COMMAND} $<TARGET_FILE:sarek_conformance> --gtest_brief=1 --gtest_filter=*-${arg_EXCEPT})
  set_tests_properties(Conformance.${name} PROPERTIES
                       FAIL_REGULAR_EXPRESSION "${arg_FORBID}" TIMEOUT 1200 COST 100)
endfunction()

set(math "*WithinTheirBounds:SpecialValues.*:Sdk.*")

sarek_conform(cpu COMMAND SAREK_DEVICE=cpu)
sarek_conform(interpreter COMMAND SAREK_DEVICE=interpreter)

if(SAREK_HAS_OPENCL)
  sarek_conform(opencl COMMAND SAREK_DEVICE=opencl)
  # Oclgrind's math is inexact, it runs one kernel at a time, it knows no fence between groups, it
  # complains of errors that tests provoke, and it cannot interpret all that its optimiser emits.
  sarek_conform(oclgrind FORBID "Kernel: |Oclgrind - |OCLGRIND FATAL"
    EXCEPT "${math}:*TheLastGroupSees*:*AFailedAssertion*:*ThreadsShareQueues*:*ManyThreadsTake*:*CompilerReportsAnError:*AViewIsPassed*"
    COMMAND SAREK_DEVICE=opencl SAREK_TEST_CHECKER=liboclgrind
            oclgrind --check-api --data-races --build-options -cl-opt-disable)
  # Like a small GPU, it has no doubles, denormals, fused fma or exact division.
  sarek_conform(rusticl
    COMMAND SAREK_DEVICE=opencl SAREK_TEST_CHECKER=libRusticlOpenCL OCL_ICD_VENDORS=rusticl.icd
            RUSTICL_ENABLE=llvmpipe LP_CL=1)
endif()

if(SAREK_HAS_VULKAN)
  sarek_conform(vulkan FORBID "Validation (Error|Warning)|SYNC-HAZARD"
    COMMAND SAREK_DEVICE=vulkan SAREK_TEST_CHECKER=libVkLayer_khronos_validation
            VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
            VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
  # Debian's lavapipe has no cooperative matrices. ./setup.sh puts a newer one here, if it can.
  file(GLOB driver CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/sdk/lavapipe/share/vulkan/icd.d/*.json)
  if(driver)
    sarek_conform(vulkan_newer
      COMMAND SAREK_DEVICE=vulkan VK_ICD_FILENAMES=${driver} SAREK_TEST_MATRICES=1)
  endif()
endif()

set(doubles SAREK_TEST_CHECKER=/doubles/ LD_LIBRARY_PATH=${SAREK_DOUBLES})
# These are about the runtime or the built-in headers, so with another compiler or architecture they
# only repeat themselves.
set(runtime "FusionProperty.*:Replay.*:Submissions.*:Queues.*:Load.*:DeviceLibraries.*")
if(SAREK_HAS_CUDA)
  sarek_conform(cuda_double COMMAND SAREK_DEVICE=cuda ${doubles})
  # The first lacks many instructions. For the second, NVRTC has a newer optimiser.
  foreach(capability 75 120)
    sarek_conform(cuda_sm_${capability} EXCEPT ${runtime}
      COMMAND SAREK_DEVICE=cuda ${doubles} SAREK_TEST_CAPABILITY=${capability})
  endforeach()
endif()
if(SAREK_HAS_HIP)
  sarek_conform(hip_double COMMAND SAREK_DEVICE=hip ${doubles})
  if(SAREK_NEWER_HIPRTC)
    sarek_conform(hip_newer EXCEPT ${runtime}
      COMMAND SAREK_DEVICE=hip ${doubles} SAREK_TEST_COMPILER=${SAREK_NEWER_HIPRTC})
  endif()
endif()
