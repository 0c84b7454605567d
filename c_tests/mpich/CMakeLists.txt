if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

find_library(MPICH_ARCHIVE libmpich.a)
find_path(MPICH_HEADERS mpich/mpi.h)
if(NOT MPICH_ARCHIVE OR NOT MPICH_HEADERS)
  mapmoor_missing_host(mpich "no libmpich.a; run scripts/need mpich")
  return()
endif()

foreach(kind stock mapmoor)
  add_executable(windows_${kind} shared_windows.c)
  target_include_directories(windows_${kind} SYSTEM PRIVATE "${MPICH_HEADERS}/mpich")
  target_link_libraries(windows_${kind} PRIVATE support "${MPICH_ARCHIVE}" -l:libhwloc.so.15
                                                -l:libucp.so.0 -l:libucs.so.0 m pthread)
endforeach()
target_link_libraries(windows_mapmoor PRIVATE mapmoor::mpich)

foreach(check windows_work_as_in_stock a_small_dev_shm_is_no_limit a_killed_job_leaves_nothing)
  mapmoor_add_shell_test(mpich.${check} jobs.sh "${CMAKE_CURRENT_BINARY_DIR}" ${check})
endforeach()
