sarek_library(sarek_host
  SOURCES host/host_device.cc host/host_memory.cc host/math_library.cc host/math_ranges.cc
  PUBLIC sarek_ir
  # SLEEF's functions are found by name at run time, so the linker sees no use of it.
  PRIVATE ${CMAKE_DL_LIBS} "-Wl,--push-state,--no-as-needed,${SLEEF_LINK_LIBRARIES},--pop-state")

sarek_library(sarek_interpreter
  SOURCES interpreter/group_runner.cc interpreter/interpreter_device.cc interpreter/program.cc
  PUBLIC sarek_host)

sarek_library(sarek_cpu
  SOURCES cpu/arithmetic.cc cpu/compile.cc cpu/cpu_device.cc cpu/emit_expressions.cc
          cpu/emit_kernel.cc cpu/emit_memory.cc cpu/emit_statements.cc cpu/interior.cc
          cpu/loader.cc cpu/plan.cc cpu/regions.cc cpu/shape.cc cpu/shape_analysis.cc
          cpu/thread_pool.cc
  PUBLIC sarek_host
  PRIVATE sarek_llvm)

sarek_library(sarek_backends SOURCES registry.cc PUBLIC sarek_cpu sarek_interpreter)
