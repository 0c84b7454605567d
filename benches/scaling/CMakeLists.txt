if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_executable(scaling_items items.c)
set_target_properties(scaling_items PROPERTIES OUTPUT_NAME items)
target_link_libraries(scaling_items PRIVATE mapmoor::mapmoor)
