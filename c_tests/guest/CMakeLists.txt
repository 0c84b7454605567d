# The library as a guest in a host that forks, cancels, closes its streams and sets limits.
if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

foreach(subject cancellation closed_streams fork_handlers limits main_thread signals)
  add_library(guest_${subject} OBJECT ${subject}.c)
  target_link_libraries(guest_${subject} PUBLIC support)
  foreach(library mapmoor static)
    add_executable(guest_${subject}_${library})
    target_link_libraries(guest_${subject}_${library} PRIVATE guest_${subject} mapmoor::${library})
    mapmoor_add_test(guest.${subject}.${library} guest_${subject}_${library})
  endforeach()
endforeach()
