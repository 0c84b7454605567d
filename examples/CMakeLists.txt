# One program for each .c file here, built against the installed package. `make demo` runs them.
cmake_minimum_required(VERSION 3.22)
project(mapmoor_examples C CXX)

find_package(mapmoor REQUIRED)
include(../cmake/Development.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.c)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  list(FILTER sources EXCLUDE REGEX "/pipeline.c$")
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} "${source}")
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE mapmoor::mapmoor)
endforeach()

mapmoor_add_subdirectories()
