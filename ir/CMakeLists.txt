sarek_sources(sources . analysis passes text)
sarek_library(sarek_ir SOURCES ${sources} PUBLIC sarek_absl)

add_subdirectory(affine)
add_subdirectory(frontend)
