if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

include(host/Host.cmake)
mpich2_programs(rank.c posix_table posix_plain sysv_table sysv_plain)
mapmoor_add_puppet_tests(mpich2 test_drop_in.py Adapter Mixed)
