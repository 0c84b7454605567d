# libmapmoor_run.so, the one library that `mapmoor run` preloads. notice.c says how it works.
if(NOT MAPMOOR_DROP_INS OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_library(mapmoor_run MODULE hosts.c notice.c object.c redirect.c release.c report.c)
set_target_properties(mapmoor_run PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_definitions(mapmoor_run PRIVATE _GNU_SOURCE)
# It names no library and no symbol version, so it loads beside any C library, or none.
target_compile_options(mapmoor_run PRIVATE -U_FORTIFY_SOURCE -fno-stack-protector -fplt)
target_link_options(mapmoor_run PRIVATE -nostdlib
                    LINKER:--unresolved-symbols=ignore-all,-z,lazy,-z,nodelete)
target_link_libraries(mapmoor_run PRIVATE gcc)
set(folder "${MAPMOOR_DROP_IN_DIR}/run")
add_subdirectory(huge_pages)
set(libraries mapmoor_run mapmoor_huge_pages mapmoor_huge_report)
install(TARGETS ${libraries} DESTINATION "${folder}/native")

# A 32-bit program would print an error about a 64-bit library. So LD_PRELOAD names the folder
# $PLATFORM, which the dynamic linker of each process fills in, and 32-bit ones get an empty library.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()
set(empty "${CMAKE_CURRENT_BINARY_DIR}/empty/libmapmoor_run.so")
file(CONFIGURE OUTPUT "${empty}.c" CONTENT "typedef int nothing;\n")
execute_process(COMMAND "${CMAKE_C_COMPILER}" -m32 -shared -nostdlib "${empty}.c" -o "${empty}"
                RESULT_VARIABLE has_failed OUTPUT_QUIET ERROR_QUIET)
if(has_failed)
  message(STATUS "32-bit programs will warn under `mapmoor run`: the compiler has no -m32")
  return()
endif()
foreach(platform x86_64 haswell xeon_phi)
  install(TARGETS ${libraries} DESTINATION "${folder}/${platform}")
endforeach()
foreach(platform i586 i686)
  foreach(library IN LISTS libraries)
    install(FILES "${empty}" DESTINATION "${folder}/${platform}" RENAME lib${library}.so)
  endforeach()
endforeach()
