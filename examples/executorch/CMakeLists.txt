include("${MAPMOOR_SOURCE_DIR}/cmake/ExecuTorchHost.cmake")
if(NOT TARGET executorch_host)
  return()
endif()

executorch_programs(run_model run_model.cpp)

add_executable(run_from_zip run_from_zip.cpp)
target_link_libraries(run_from_zip PRIVATE executorch_host mapmoor::mapmoor)
