# The Python package. One build serves every CPython from 3.9 on, and needs none of them.
set(MAPMOOR_PYTHON_DIR "" CACHE STRING "Where to install the Python package; empty for nowhere")
if(NOT MAPMOOR_PYTHON_DIR)
  return()
endif()
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "mapmoor's Python package needs Linux")
endif()

mapmoor_cargo_staticlib(mapmoor_python_rust mapmoor-python
                        --config "env.PYO3_NO_PYTHON='1'"
                        --config "env.PYO3_BUILD_EXTENSION_MODULE='1'")
mapmoor_rust_library(mapmoor_python MODULE mapmoor_python_rust EXPORTS PyInit__native)
set_target_properties(mapmoor_python PROPERTIES PREFIX "" OUTPUT_NAME _native.abi3)

install(TARGETS mapmoor_python DESTINATION "${MAPMOOR_PYTHON_DIR}/mapmoor" COMPONENT python)
install(DIRECTORY mapmoor DESTINATION "${MAPMOOR_PYTHON_DIR}" COMPONENT python
        PATTERN __pycache__ EXCLUDE)
