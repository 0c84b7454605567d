# A user's project. The package tests copy it out of the checkout.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(mapmoor GIT_REPOSITORY "${GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(mapmoor)
else()
  find_package(mapmoor 1.0 REQUIRED)
endif()

add_executable(with_shared main.c)
target_link_libraries(with_shared PRIVATE mapmoor::mapmoor)
add_executable(with_static main.c)
target_link_libraries(with_static PRIVATE mapmoor::static)

# The hosts' own tests compile these; here they only have to be where their targets say.
foreach(host IN LISTS ADAPTERS)
  file(GENERATE OUTPUT ${host}.sources
       CONTENT "$<JOIN:$<TARGET_PROPERTY:mapmoor::${host},INTERFACE_SOURCES>,\n>\n")
endforeach()
