# mca_mpool_mapmoor.so in the real Open MPI 4.1 and 5.0.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
  return()
endif()

set(launcher "${CMAKE_COMMAND}" -E env "MAPMOOR_DEPS=${MAPMOOR_DEPS}" "${MAPMOOR_SOURCE_DIR}/scripts/mpi")
add_library(later_version MODULE later_version.c)

foreach(mpi openmpi4 openmpi5)
  execute_process(COMMAND ${launcher} ${mpi} check RESULT_VARIABLE missing ERROR_QUIET)
  if(missing)
    mapmoor_missing_host(mpool.${mpi} "run scripts/need ${mpi}")
    continue()
  endif()
  add_custom_command(
    OUTPUT probe_${mpi}
    COMMAND ${launcher} ${mpi} cc -Wall -Wextra -pthread "-I${CMAKE_CURRENT_SOURCE_DIR}/../support"
            "-I${MAPMOOR_INCLUDE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/probe.c" -o probe_${mpi}
    DEPENDS probe.c
    VERBATIM)
  add_custom_target(mpool_${mpi} ALL DEPENDS probe_${mpi})
  foreach(case hints settings default_hints threads python unknown_version against_stock)
    mapmoor_add_test(mpool.${mpi}.${case} "${CMAKE_CURRENT_SOURCE_DIR}/cases.sh" ${case} ${mpi}
                     "${CMAKE_CURRENT_BINARY_DIR}/probe_${mpi}"
                     "${MAPMOOR_DROP_IN_DIR}/mca_mpool_mapmoor.so")
    set_tests_properties(mpool.${mpi}.${case} PROPERTIES ENVIRONMENT "MAPMOOR_DEPS=${MAPMOOR_DEPS}")
  endforeach()
endforeach()
