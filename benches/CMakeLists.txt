# The programs that the suites run, built against the installed package.
cmake_minimum_required(VERSION 3.22)
project(mapmoor_benches C CXX)

find_package(mapmoor REQUIRED)
include(../cmake/Development.cmake)
mapmoor_add_subdirectories()
