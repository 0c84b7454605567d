if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_executable(holder holder.c)
target_link_libraries(holder PRIVATE support mapmoor::mapmoor)
mapmoor_add_puppet_tests(cli test_command.py Segments Doctor Run Hosts)
