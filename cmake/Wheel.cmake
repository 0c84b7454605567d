# What differs when pip builds mapmoor. pyproject.toml has CMake read this after `project`.

# Also where the system has lib64, which in a virtual environment is a link to lib.
set(CMAKE_INSTALL_LIBDIR lib)
set(MAPMOOR_PYTHON_DIR "${SKBUILD_PLATLIB_DIR}")

set(MAPMOOR_EXECUTORCH_RELEASE 1.6.0 CACHE STRING "The ExecuTorch to fetch for the drop-in, or OFF")
if(executorch_ROOT OR executorch_DIR OR NOT MAPMOOR_EXECUTORCH_RELEASE
   OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

set(folder "${PROJECT_BINARY_DIR}/executorch-${MAPMOOR_EXECUTORCH_RELEASE}")
set(executorch_ROOT "${folder}/executorch")
if(NOT EXISTS "${executorch_ROOT}")
  message(STATUS "Fetching the headers of ExecuTorch ${MAPMOOR_EXECUTORCH_RELEASE}")
  # Its wheels serve fewer Pythons than ours, and all hold the same headers.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m pip install --quiet --no-deps --no-compile --no-user
            --only-binary :all: --python-version 3.11 --target "${folder}"
            executorch==${MAPMOOR_EXECUTORCH_RELEASE})
endif()
# pip shows a build's messages only if it fails, so a warning would go unseen.
find_package(executorch CONFIG QUIET PATHS "${executorch_ROOT}" NO_DEFAULT_PATH)
if(NOT executorch_FOUND)
  message(FATAL_ERROR "Cannot get the headers of ExecuTorch ${MAPMOOR_EXECUTORCH_RELEASE} for its "
                      "drop-in. Tell pip where they are, or to leave the drop-in out:\n"
                      "  --config-settings=cmake.define.executorch_ROOT=<site-packages>/executorch\n"
                      "  --config-settings=cmake.define.MAPMOOR_EXECUTORCH_RELEASE=OFF")
endif()
