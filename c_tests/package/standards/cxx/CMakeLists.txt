enable_language(CXX)
set(CMAKE_CXX_STANDARD 11)

foreach(library mapmoor static)
  add_executable(owners_${library} owners.cpp)
  target_link_libraries(owners_${library} PRIVATE mapmoor::${library})
endforeach()

add_executable(c_api c_api.cpp)
target_link_libraries(c_api PRIVATE mapmoor::mapmoor)
set_target_properties(c_api PROPERTIES MAPMOOR_C_API_ONLY ON)
