# The Python package, with numpy and real workers.
set(package "${MAPMOOR_LIBRARY_DIR}/python")
if(NOT EXISTS "${package}/mapmoor")
  mapmoor_skip(python "the Python package is built only with MAPMOOR_PYTHON_DIR=lib/python")
  return()
endif()

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "test_(.*).py" "python.\\1" name ${script})
  mapmoor_add_shell_test(${name} ${script} --verbose)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT PYTHONDONTWRITEBYTECODE=1
                                            "PYTHONPATH=${package}:${MAPMOOR_DEPS}/numpy")
endforeach()
