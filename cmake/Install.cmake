# What `cmake --install` and `cpack` give. Every path in it is relative, so the result can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sarek_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS sarek_cli)
if(TARGET sarek_nvcc)
  file(RELATIVE_PATH toolkit_to_lib ${CMAKE_INSTALL_PREFIX}/${SAREK_TOOLKIT}/lib64 ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(sarek_nvcc PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  set_target_properties(sarek_cudart PROPERTIES INSTALL_RPATH "$ORIGIN/${toolkit_to_lib}")
  # The driver finds the toolkit from bin/.
  install(TARGETS sarek_nvcc DESTINATION bin)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/${SAREK_TOOLKIT}/ DESTINATION ${SAREK_TOOLKIT} PATTERN libsarek_* EXCLUDE)
  install(TARGETS sarek_cudart sarek_cublas sarek_curand DESTINATION ${SAREK_TOOLKIT}/lib64)
endif()
if(TARGET sarek_icd)
  set_target_properties(sarek_icd PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS sarek_icd DESTINATION ${CMAKE_INSTALL_LIBDIR})
  # Only the package registers the platform, and the system's loader finds its libraries by name.
  file(CONFIGURE OUTPUT sarek.icd CONTENT "libsarek_opencl.so\n")
  install(CODE [[
    if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND NOT "$ENV{DESTDIR}" STREQUAL "")
      file(INSTALL "$<TARGET_FILE_DIR:sarek_icd>/../sarek.icd" DESTINATION /etc/OpenCL/vendors)
    endif()]])
endif()
install(TARGETS sarek EXPORT sarek INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY runtime/include/sarek TYPE INCLUDE)
install(FILES README.md TYPE DOC)
include(cmake/Notices.cmake)
install(DIRECTORY docs TYPE DOC PATTERN CMakeLists.txt EXCLUDE)

# The library's interface needs no other package, so its targets are its whole configuration.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sarek)
install(EXPORT sarek NAMESPACE sarek:: FILE sarekConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(sarekConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/sarekConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH pkgconfig_to_include
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/sarek.pc.in sarek.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sarek.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SET_DESTDIR ON)
  set(CPACK_INSTALL_PREFIX /usr)
  set(CPACK_PACKAGE_CONTACT "The Sarek project")
  set(CPACK_PACKAGE_DESCRIPTION "The library, its headers and manual, and the commands sarek and sarek-nvcc.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Only sarek-nvcc needs these.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang-19, g++, libomp-19-dev, libthrust-dev, libcu++-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, libvulkan1")
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  include(CPack)
endif()
