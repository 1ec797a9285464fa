sarek_library(sarek_jit
  SOURCES fuser.cc kernel.cc transfer_kernels.cc verdict_cache.cc
          rules/epilogue_proof.cc rules/epilogue_rewrite.cc
  PUBLIC sarek_affine sarek_policy)
