add_executable(sarek_example layer.cc)
target_link_libraries(sarek_example PRIVATE sarek::sarek)
