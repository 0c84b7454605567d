if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

find_package(Threads REQUIRED)
link_libraries(Threads::Threads)
include("${MAPMOOR_SOURCE_DIR}/c_tests/mpich2/host/Host.cmake")
include("${MAPMOOR_SOURCE_DIR}/c_tests/mindspore/host/Host.cmake")
mpich2_programs(get_mem.c posix_table sysv_table)
mindspore_programs(graph.cc)

add_executable(shm_native native.cpp)
set_target_properties(shm_native PROPERTIES OUTPUT_NAME native)
target_link_libraries(shm_native PRIVATE mapmoor::mapmoor)
