# A user's project in C, one of whose folders is in C++11.
cmake_minimum_required(VERSION 3.22)
project(standards C)

find_package(mapmoor 1.1 REQUIRED)
add_subdirectory(cxx)

add_executable(in_c ../consumer/main.c)
target_link_libraries(in_c PRIVATE mapmoor::mapmoor)
