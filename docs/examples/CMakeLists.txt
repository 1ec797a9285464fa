add_executable(sarek_example layer.cc)
target_link_libraries(sarek_example PRIVATE sarek::sarek)

add_executable(sarek_decode decode.cc)
target_link_libraries(sarek_decode PRIVATE sarek::sarek)

find_library(SAREK_CLBLAST clblast)
find_package(OpenCL QUIET)
if(SAREK_HAS_OPENCL AND SAREK_CLBLAST AND OpenCL_FOUND)
  add_executable(sarek_clblast clblast.cc)
  target_link_libraries(sarek_clblast PRIVATE
                        sarek::sarek sarek_opencl_headers OpenCL::OpenCL ${SAREK_CLBLAST})
else()
  sarek_leave_out("the CLBlast example" "CLBlast or OpenCL was not found")
endif()

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_executable(sarek_halo halo.cc)
  target_link_libraries(sarek_halo PRIVATE sarek::sarek MPI::MPI_C)
  target_compile_definitions(sarek_halo PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
else()
  sarek_leave_out("the MPI example" "MPI was not found")
endif()
