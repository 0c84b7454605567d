cmake_minimum_required(VERSION 3.22)

file(READ Cargo.toml manifest)
string(REGEX MATCH "workspace.package][\r\n]+version = \"([0-9.]+)" version "${manifest}")
set(version "${CMAKE_MATCH_1}")
project(
  mapmoor
  VERSION ${version}
  DESCRIPTION "File mapping, shared memory and huge pages for C and C++ runtimes"
  LANGUAGES C)

option(MAPMOOR_DROP_INS "Build the preloadable libraries, MPI components and command"
       ${PROJECT_IS_TOP_LEVEL})
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type of the C and C++ code" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Cargo.cmake)
include(cmake/Libraries.cmake)
include(cmake/Adapters.cmake)

file(GLOB adapters CONFIGURE_DEPENDS adapters/*/CMakeLists.txt)
foreach(adapter IN LISTS adapters)
  cmake_path(GET adapter PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
add_subdirectory(cli)
add_subdirectory(python)

include(cmake/Install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packages.cmake)
endif()
