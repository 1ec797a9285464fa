# A project outside Sarek's, for check. It finds an installed copy, or else fetches SAREK_URL.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(SAREK_URL)
  include(FetchContent)
  FetchContent_Declare(sarek GIT_REPOSITORY ${SAREK_URL} GIT_TAG main)
  FetchContent_MakeAvailable(sarek)
else()
  find_package(sarek REQUIRED)
endif()

add_executable(app main.cc)
target_link_libraries(app PRIVATE sarek::sarek)
