sarek_library(sarek_ir
  SOURCES accesses.cc convergence.cc expr.cc features.cc file_states.cc invariants.cc kernel.cc liveness.cc
          matrix.cc operations.cc polling.cc provenance.cc ptx.cc requirements.cc rewrite.cc type.cc
          unordered_accesses.cc value.cc verify.cc warp_exchange.cc
          passes/clean_up.cc passes/emulate_warps.cc passes/expand_matrices.cc passes/interior.cc
          passes/lockstep.cc passes/merge_stores.cc passes/normalise_shuffles.cc passes/parameters.cc
          passes/remove_dead_code.cc passes/resolve_pointers.cc passes/returned_threads.cc
          passes/simplify.cc passes/structure_exits.cc passes/unroll.cc
          text/parse.cc text/print.cc
  PUBLIC sarek_absl)

add_subdirectory(affine)
add_subdirectory(frontend)
