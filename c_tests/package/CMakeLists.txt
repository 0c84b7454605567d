if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

foreach(check find_package_in_a_moved_prefix pkg_config_in_a_moved_prefix fetch_content
              debian_package tar_package beside_another_rust_library static_library_unwinds
              only_cxx_gets_cxx17 stripped_size loader_only_size)
  mapmoor_add_shell_test(package.${check} package.sh ${check})
endforeach()
# cpack brings the one build folder up to date.
set_tests_properties(package.debian_package package.tar_package PROPERTIES RESOURCE_LOCK cpack)
