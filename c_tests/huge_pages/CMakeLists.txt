# `mapmoor run --huge-pages`.
if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

find_package(Threads REQUIRED)
add_executable(huge_pages_heap heap.cpp)
target_link_libraries(huge_pages_heap PRIVATE Threads::Threads)
add_library(huge_pages_show MODULE show.c)
mapmoor_add_puppet_tests(huge_pages test_huge_pages.py Heap Bystanders Limits Mpi)
