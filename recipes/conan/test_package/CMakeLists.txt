cmake_minimum_required(VERSION 3.22)
project(test_package CXX)

find_package(mapmoor REQUIRED)
enable_testing()

foreach(library mapmoor static)
  add_executable(with_${library} main.cpp)
  target_link_libraries(with_${library} PRIVATE mapmoor::${library})
  add_test(NAME ${library} COMMAND with_${library} "${PROJECT_SOURCE_DIR}/main.cpp")
endforeach()
