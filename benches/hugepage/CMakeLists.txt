if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

find_package(Threads REQUIRED)
add_executable(hugepage_native native.c)
set_target_properties(hugepage_native PROPERTIES OUTPUT_NAME native)
target_compile_definitions(hugepage_native PRIVATE _GNU_SOURCE)
target_link_libraries(hugepage_native PRIVATE mapmoor::mapmoor Threads::Threads ${CMAKE_DL_LIBS})

add_executable(hugepage_map map.cpp)
set_target_properties(hugepage_map PROPERTIES OUTPUT_NAME map)
target_link_libraries(hugepage_map PRIVATE mapmoor::mapmoor)

add_executable(hugepage_updates updates.c)
set_target_properties(hugepage_updates PROPERTIES OUTPUT_NAME updates)
