sarek_sources(sources cache compile kernel fusion fusion/stage fusion/rewrites fusion/rules fusion/tiling)
sarek_library(sarek_jit SOURCES ${sources}
  PUBLIC sarek_affine sarek_backend_interface sarek_policy
  PRIVATE sarek_frontend sarek_host sarek_llvm)
# The disk cache tells builds apart by this.
target_link_options(sarek_jit INTERFACE LINKER:--build-id)
