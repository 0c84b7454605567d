include(host/Host.cmake)

if(WIN32)
  mpich2_programs(windows.c windows_table windows_plain)
  foreach(variant table plain)
    set(program windows_windows_${variant})
    target_link_libraries(${program} PUBLIC support)
    mapmoor_add_test(mpich2.windows.${variant} ${program}_mapmoor)
    if(TARGET ${program}_original)
      mapmoor_add_test(mpich2.windows.${variant}.mixed ${program}_mapmoor ${program}_original.exe)
      set_property(TEST mpich2.windows.${variant}.mixed
                   PROPERTY WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    endif()
  endforeach()
endif()

if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

mpich2_programs(rank.c posix_table posix_plain sysv_table sysv_plain)
mapmoor_add_puppet_tests(mpich2 test_drop_in.py Adapter Mixed)
