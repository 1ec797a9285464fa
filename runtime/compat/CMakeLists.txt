# Unedited programs. All of this is a client of the API.
sarek_library(sarek_compat SOURCES boxes.cc PUBLIC sarek sarek_absl)

add_subdirectory(cuda)
if(SAREK_HAS_OPENCL)
  add_subdirectory(opencl)
endif()
