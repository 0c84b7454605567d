# The allocator inside plug-ins that link the static library. Unlike the shared one, they unload.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_library(hugepage_plugin MODULE plugin.c)
target_link_libraries(hugepage_plugin PRIVATE mapmoor::static)
add_executable(hugepage_unload unload.c)
target_link_libraries(hugepage_unload PRIVATE support ${CMAKE_DL_LIBS})
mapmoor_add_test(hugepage.unload hugepage_unload "$<TARGET_FILE:hugepage_plugin>")

add_library(hugepage_other_plugin MODULE plugin.c)
target_link_libraries(hugepage_other_plugin PRIVATE mapmoor::static)
add_executable(hugepage_two_plugins two_plugins.c)
target_link_libraries(hugepage_two_plugins PRIVATE support ${CMAKE_DL_LIBS})
foreach(scope LOCAL GLOBAL)
  mapmoor_add_test(hugepage.two_plugins.${scope} hugepage_two_plugins ${scope}
                   "$<TARGET_FILE:hugepage_plugin>" "$<TARGET_FILE:hugepage_other_plugin>")
endforeach()

add_executable(hugepage_remap remap.c)
target_link_libraries(hugepage_remap PRIVATE support mapmoor::static)
mapmoor_add_test(hugepage.remap hugepage_remap)
