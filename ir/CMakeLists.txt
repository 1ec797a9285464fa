sarek_library(sarek_ir
  SOURCES accesses.cc expr.cc features.cc invariants.cc kernel.cc liveness.cc operations.cc
          polling.cc provenance.cc requirements.cc rewrite.cc type.cc value.cc verify.cc
          passes/clean_up.cc passes/interior.cc passes/merge_stores.cc passes/remove_dead_code.cc
          passes/resolve_pointers.cc passes/returned_threads.cc
          passes/simplify.cc passes/structure_exits.cc
          text/parse.cc text/print.cc
  PUBLIC sarek_absl)

add_subdirectory(affine)
add_subdirectory(frontend)
