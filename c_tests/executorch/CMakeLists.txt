if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()
include("${MAPMOOR_SOURCE_DIR}/cmake/ExecuTorchHost.cmake")
if(NOT TARGET executorch_host)
  mapmoor_missing_host(executorch "no ExecuTorch; run scripts/need executorch")
  return()
endif()

add_subdirectory("${MAPMOOR_SOURCE_DIR}/examples/executorch" examples)
executorch_programs(calls calls.cpp)
executorch_programs(file_loader file_loader.cpp)
target_link_libraries(file_loader PUBLIC support)

add_executable(executorch_fixes fixes.cpp)
target_link_libraries(executorch_fixes PRIVATE executorch_host executorch_drop_in mapmoor::static
                                               support)
mapmoor_add_test(executorch.fixes executorch_fixes)

# The original file, an older release's, is not ours to ship.
add_library(original_load_into OBJECT original_load_into.cpp)
target_link_libraries(original_load_into PRIVATE executorch_host)
set(original "$ENV{MAPMOOR_ORIGINALS}/executorch/mmap_data_loader.cpp")
if(EXISTS "${original}")
  add_executable(calls_original "${original}")
  target_link_libraries(calls_original PRIVATE calls original_load_into)
endif()

foreach(case Models FileLoader Calls Zip Python)
  string(TOLOWER "executorch.${case}" name)
  mapmoor_add_test(
    ${name} python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/test_drop_in.py" "${CMAKE_CURRENT_BINARY_DIR}"
    "${MAPMOOR_DROP_IN_DIR}/libmapmoor_executorch.so" ${case})
  set_property(TEST ${name} PROPERTY ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/support")
endforeach()
