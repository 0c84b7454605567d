if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

foreach(check header_is_current header_compiles_cleanly options_have_no_padding
              declarations_are_as_released cpp_is_as_released symbols_are_as_released
              only_the_api_is_exported)
  mapmoor_add_shell_test(abi.${check} abi.sh ${check})
endforeach()
include("${MAPMOOR_SOURCE_DIR}/cmake/ExecuTorchHost.cmake")
if(TARGET executorch_host)
  mapmoor_add_shell_test(abi.executorch_cpp_is_as_released abi.sh executorch_cpp_is_as_released
                         ${EXECUTORCH_INCLUDE_DIRS})
else()
  mapmoor_missing_host(abi.executorch_cpp_is_as_released "run scripts/need executorch")
endif()
# The first run of these builds cbindgen and ctest2.
set_tests_properties(abi.header_is_current abi.declarations_are_as_released PROPERTIES TIMEOUT 900)
if(NOT ONLY OR "api" IN_LIST ONLY)
  mapmoor_add_shell_test(abi.c_tests_call_every_function abi.sh c_tests_call_every_function
                         "${PROJECT_BINARY_DIR}/api")
endif()
