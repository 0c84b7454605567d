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

# Other ways to link the drop-in. The program's own code names none of its functions.
add_library(drop_in_archive STATIC)
target_link_libraries(drop_in_archive PRIVATE executorch_host mapmoor::executorch)
set_target_properties(drop_in_archive PROPERTIES CXX_VISIBILITY_PRESET hidden
                                                 VISIBILITY_INLINES_HIDDEN ON)
add_executable(run_model_archive)
target_link_libraries(run_model_archive PRIVATE run_model drop_in_archive)
add_executable(run_model_own_loader own_file_loader.cpp)
target_link_libraries(run_model_own_loader PRIVATE run_model executorch_drop_in)

# The oldest release. Its wheel has no library to link and lacks the loaders' headers, which have
# kept their layout since. So today's serve, and today's library supplies the log.
set(oldest "${MAPMOOR_DEPS}/executorch-oldest/executorch/include")
if(EXISTS "${oldest}")
  set(loaders executorch/extension/data_loader)
  file(COPY "${MAPMOOR_DEPS}/executorch/executorch/include/${loaders}/"
       DESTINATION "oldest/${loaders}")
  add_executable(file_loader_oldest file_loader.cpp)
  target_include_directories(
    file_loader_oldest SYSTEM PRIVATE "${oldest}" "${oldest}/executorch/runtime/core/portable_type/c10"
                                      "${CMAKE_CURRENT_BINARY_DIR}/oldest")
  target_compile_definitions(file_loader_oldest PRIVATE C10_USING_CUSTOM_GENERATED_MACROS)
  target_link_directories(file_loader_oldest PRIVATE
                          $<TARGET_PROPERTY:executorch_host,INTERFACE_LINK_DIRECTORIES>)
  target_link_libraries(file_loader_oldest PRIVATE mapmoor::executorch support -lexecutorch)
  mapmoor_add_test(executorch.oldest.copied file_loader_oldest)
  mapmoor_add_test(executorch.oldest.mapped file_loader_oldest mapped)
  set_property(TEST executorch.oldest.mapped APPEND PROPERTY ENVIRONMENT MAPMOOR_MAP_MODELS=1)
else()
  mapmoor_missing_host(executorch.oldest "no ExecuTorch 0.7; run scripts/need executorch-oldest")
endif()

# The original file, an older release's, is not ours to ship.
add_library(original_load_into OBJECT original_load_into.cpp)
target_link_libraries(original_load_into PRIVATE executorch_host)
set(original "$ENV{MAPMOOR_ORIGINALS}/executorch/mmap_data_loader.cpp")
if(EXISTS "${original}")
  add_executable(calls_original "${original}")
  target_link_libraries(calls_original PRIVATE calls original_load_into)
endif()

foreach(case Models Linking FileLoader Calls Zip Python)
  string(TOLOWER "executorch.${case}" name)
  mapmoor_add_test(
    ${name} python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/test_drop_in.py" "${CMAKE_CURRENT_BINARY_DIR}"
    "${MAPMOOR_DROP_IN_DIR}/libmapmoor_executorch.so" ${case})
  set_property(TEST ${name} PROPERTY ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/support")
endforeach()

executorch_programs(cache_app cache_app.cpp)
find_package(Threads REQUIRED)
target_link_libraries(cache_app PUBLIC Threads::Threads)
add_executable(run_model_no_cache)
target_link_libraries(run_model_no_cache PRIVATE run_model mapmoor::executorch)
target_compile_definitions(run_model_no_cache PRIVATE MAPMOOR_NO_CACHE)
foreach(case Linked Run Preloaded Python)
  string(TOLOWER "executorch.cache.${case}" name)
  mapmoor_add_shell_test(${name} test_cache.py "${CMAKE_CURRENT_BINARY_DIR}" ${case})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/support"
                                            PYTHONDONTWRITEBYTECODE=1)
endforeach()
