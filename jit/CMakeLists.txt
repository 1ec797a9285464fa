sarek_library(sarek_jit
  SOURCES cache_key.cc digest.cc disk_cache.cc engine.cc fuser.cc kernel.cc launch.cc probe.cc
          transfer_kernels.cc verdict_cache.cc rules/epilogue_proof.cc rules/epilogue_rewrite.cc
  PUBLIC sarek_affine sarek_backend_interface sarek_policy
  PRIVATE sarek_llvm)
# The disk cache tells builds apart by this.
target_link_options(sarek_jit INTERFACE LINKER:--build-id)
