# The allocator inside a plug-in that is really unloaded, which the shared library never is.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_library(hugepage_plugin MODULE plugin.c)
target_link_libraries(hugepage_plugin PRIVATE mapmoor::static)
add_executable(hugepage_unload unload.c)
target_link_libraries(hugepage_unload PRIVATE support ${CMAKE_DL_LIBS})
mapmoor_add_test(hugepage.unload hugepage_unload "$<TARGET_FILE:hugepage_plugin>")
