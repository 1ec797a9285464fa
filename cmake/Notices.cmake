# Installs the notices of what is compiled in, where the system has them as Debian does.

foreach(package libclang-19-dev glslang-dev spirv-tools nlohmann-json3-dev libcli11-dev)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION share/doc/sarek/licences RENAME ${package}.txt)
  endif()
endforeach()
