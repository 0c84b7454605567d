# Settings that the tests, examples and benchmarks share. Not part of the package.

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH MAPMOOR_SOURCE_DIR)
# The installation that find_package chose, and its folder of drop-ins.
get_target_property(MAPMOOR_INCLUDE_DIR mapmoor::static INTERFACE_INCLUDE_DIRECTORIES)
cmake_path(GET MAPMOOR_INCLUDE_DIR PARENT_PATH MAPMOOR_PREFIX)
get_filename_component(MAPMOOR_LIBRARY_DIR "${mapmoor_DIR}/../.." ABSOLUTE)
set(MAPMOOR_DROP_IN_DIR "${MAPMOOR_LIBRARY_DIR}/mapmoor")
# Where scripts/need puts hosts.
set(MAPMOOR_DEPS "$ENV{MAPMOOR_DEPS}")
if(NOT MAPMOOR_DEPS)
  set(MAPMOOR_DEPS "${MAPMOOR_SOURCE_DIR}/build/deps")
endif()

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON) # For clang-tidy.
if(NOT MSVC)
  add_compile_options(-Wall -Wextra)
endif()

# Adds each folder here that has a CMakeLists.txt. -DONLY="a;b" picks some of them.
function(mapmoor_add_subdirectories)
  cmake_parse_arguments(arg "" "" EXCEPT ${ARGN})
  file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    if(NOT folder IN_LIST arg_EXCEPT AND (NOT ONLY OR folder IN_LIST ONLY))
      add_subdirectory("${folder}")
    endif()
  endforeach()
endfunction()
