# The C and C++ tests. They see mapmoor as a user does: through the installed package.
cmake_minimum_required(VERSION 3.22)
project(mapmoor_tests C CXX)

find_package(mapmoor REQUIRED)
enable_testing()
include(../cmake/Development.cmake)
add_subdirectory(support)

# mapmoor_add_test(<name> <command...>)
# A test that runs in a folder of its own. It prints "skipped: REASON" for whatever it leaves out,
# and exits with 77 if that is everything.
function(mapmoor_add_test name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/run/${name}")
  file(MAKE_DIRECTORY "${folder}")
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY "${folder}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

# mapmoor_add_shell_test(<name> <script> <arguments...>)
# The same for a script of the current folder. Its environment says where things are.
function(mapmoor_add_shell_test name script)
  mapmoor_add_test(${name} "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  foreach(place SOURCE_DIR PREFIX INCLUDE_DIR LIBRARY_DIR DROP_IN_DIR DEPS)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT "MAPMOOR_${place}=${MAPMOOR_${place}}")
  endforeach()
endfunction()

# mapmoor_add_puppet_tests(<subject> <script> <classes...>)
# Such a test for each class of a Python script that uses support/puppets.py.
function(mapmoor_add_puppet_tests subject script)
  foreach(class IN LISTS ARGN)
    string(TOLOWER "${subject}.${class}" name)
    mapmoor_add_shell_test(${name} ${script} "${CMAKE_CURRENT_BINARY_DIR}" ${class})
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT PYTHONDONTWRITEBYTECODE=1
                                              "PYTHONPATH=${PROJECT_SOURCE_DIR}/support")
  endforeach()
endfunction()

# mapmoor_skip(<name> <reason>)
# Stands in for tests that this build leaves out, so that they are reported.
function(mapmoor_skip name reason)
  mapmoor_add_test(${name} skip "${reason}")
endfunction()

# mapmoor_missing_host(<name> <advice>)
function(mapmoor_missing_host name advice)
  mapmoor_skip(${name} "a host is missing: ${advice}")
endfunction()

# mapmoor_api_test(<source>)
# Builds and runs one program twice: against the shared library, and against the static one.
function(mapmoor_api_test source)
  cmake_path(GET source FILENAME file)
  string(MAKE_C_IDENTIFIER "api_${file}" name)
  add_library(${name} OBJECT "${source}")
  target_link_libraries(${name} PUBLIC support)
  foreach(kind shared static)
    string(REPLACE shared mapmoor library ${kind})
    add_executable(${name}_${kind})
    target_link_libraries(${name}_${kind} PRIVATE ${name} mapmoor::${library})
    mapmoor_add_test(api.${file}.${kind} ${name}_${kind})
  endforeach()
endfunction()

mapmoor_add_subdirectories(EXCEPT support)
