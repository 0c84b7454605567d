if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_executable(holder holder.c)
target_link_libraries(holder PRIVATE support mapmoor::mapmoor)
mapmoor_add_puppet_tests(cli test_command.py Segments Doctor Run Hosts)
mapmoor_add_puppet_tests(cli test_run.py Bystanders Mpi ExecuTorch Python MindSpore)

include("${MAPMOOR_SOURCE_DIR}/cmake/ExecuTorchHost.cmake")
if(TARGET executorch_host)
  add_executable(ordinary_app "${MAPMOOR_SOURCE_DIR}/examples/executorch/run_model.cpp")
  target_link_libraries(ordinary_app PRIVATE executorch_host)
endif()
