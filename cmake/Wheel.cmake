# What a Python wheel has besides its Python files: the extension, and a prefix, sarek/native, with the
# library, the commands and the OpenCL platform. A wheel can hold no links, nor empty folders.

set_property(TARGET sarek PROPERTY VERSION)
set_target_properties(sarek_python PROPERTIES INSTALL_RPATH $ORIGIN/native/lib)
set_target_properties(sarek_cli sarek_nvcc PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_target_properties(sarek_cudart PROPERTIES INSTALL_RPATH $ORIGIN/../../..)
install(TARGETS sarek_python DESTINATION ${SKBUILD_PLATLIB_DIR}/sarek)
install(TARGETS sarek LIBRARY DESTINATION lib NAMELINK_SKIP)
install(TARGETS sarek_cli sarek_nvcc DESTINATION bin)
if(TARGET sarek_icd)
  set_target_properties(sarek_icd PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS sarek_icd DESTINATION lib)
endif()
include(cmake/Notices.cmake)

set(toolkit ${PROJECT_BINARY_DIR}/${SAREK_TOOLKIT})
install(DIRECTORY ${toolkit}/include ${toolkit}/lib64 DESTINATION ${SAREK_TOOLKIT} PATTERN libsarek_* EXCLUDE)
install(TARGETS sarek_cudart sarek_cublas sarek_curand DESTINATION ${SAREK_TOOLKIT}/lib64)
file(CONFIGURE OUTPUT wheel/nvcc @ONLY CONTENT [[#!/bin/sh
exec "$(dirname "$(readlink -f "$0")")/../../../../bin/sarek-nvcc" "$@"
]])
install(PROGRAMS ${PROJECT_BINARY_DIR}/wheel/nvcc DESTINATION ${SAREK_TOOLKIT}/bin)
file(CONFIGURE OUTPUT wheel/README CONTENT "CMake looks for this folder.\n")
install(FILES ${PROJECT_BINARY_DIR}/wheel/README DESTINATION ${SAREK_TOOLKIT}/nvvm/libdevice)
