include("${MAPMOOR_SOURCE_DIR}/cmake/ExecuTorchHost.cmake")
if(TARGET executorch_host AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  executorch_programs(loader_sample sample.cpp)
endif()
