sarek_library(sarek_jit
  SOURCES bounds_check.cc cache_key.cc digest.cc disk_cache.cc engine.cc exit_gate.cc fuser.cc
          fusion.cc grouper.cc kernel.cc launch.cc lockstep_check.cc overwrite_check.cc probe.cc
          stored_translation.cc transfer_kernels.cc verdict_cache.cc worker.cc
          rules/composition.cc rules/cost.cc rules/dead_stores.cc rules/epilogue_proof.cc
          rules/epilogue_rewrite.cc rules/forward_values.cc rules/grid_stride.cc
          rules/horizontal.cc rules/inquiry.cc rules/joiner.cc rules/placement.cc rules/prologue.cc
          rules/registers.cc rules/share_threads.cc rules/stage.cc rules/twins.cc
  PUBLIC sarek_affine sarek_backend_interface sarek_policy
  PRIVATE sarek_frontend sarek_host sarek_llvm)
# The disk cache tells builds apart by this.
target_link_options(sarek_jit INTERFACE LINKER:--build-id)
