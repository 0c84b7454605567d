# Runs this folder's programs under an MPI, with something of mapmoor's in it or not.
include_guard(GLOBAL)

# Builds the programs for one MPI, in <build>/mpi_io/<mpi>, unless that is arranged already.
function(_mapmoor_mpi_io_programs mpi folder)
  if(TARGET mpi_io_${mpi})
    return()
  endif()
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(sources harness.c keep.c fix.c hardship.c load.c model.c rules.c)
  list(TRANSFORM sources PREPEND "${here}/")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${folder}/cases"
    COMMAND ${ARGN} cc -Wall -Wextra -D_GNU_SOURCE -pthread -rdynamic ${sources} -ldl
            -o "${folder}/cases"
    DEPENDS ${sources} "${here}/harness.h"
    VERBATIM)
  add_custom_target(mpi_io_${mpi} ALL DEPENDS "${folder}/cases")
endfunction()

# mapmoor_mpi_io_variant(<name> MPI <one of scripts/mpi> SUITES <suites...>
#                        [SCRIPT <file>] [RANKS <count>] [COMPONENT <file>] [PRELOAD <file>]
#                        [ACTIVE <pattern>] [SKIP <cases...>] [ENVIRONMENT <NAME=value...>])
#
# Adds a test <name>.<suite> for each suite of SCRIPT, by default portable.sh. A script of your own
# can source variant.sh. ACTIVE matches the log's line for a file that mapmoor has taken. RANKS is 3
# by default.
function(mapmoor_mpi_io_variant name)
  cmake_parse_arguments(arg "" "MPI;SCRIPT;RANKS;COMPONENT;PRELOAD;ACTIVE" "SUITES;SKIP;ENVIRONMENT"
                        SCRIPT "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/portable.sh" RANKS 3 ${ARGN})
  set(launcher "${CMAKE_COMMAND}" -E env "MAPMOOR_DEPS=${MAPMOOR_DEPS}"
               "${MAPMOOR_SOURCE_DIR}/scripts/mpi" ${arg_MPI})
  execute_process(COMMAND ${launcher} check RESULT_VARIABLE missing ERROR_QUIET)
  if(missing)
    list(GET arg_SUITES 0 suite)
    mapmoor_missing_host(${name}.${suite} "run scripts/need ${arg_MPI}")
    return()
  endif()
  set(programs "${PROJECT_BINARY_DIR}/mpi_io/${arg_MPI}")
  _mapmoor_mpi_io_programs(${arg_MPI} "${programs}" ${launcher})

  list(JOIN arg_SKIP " " arg_SKIP)
  set(environment "MAPMOOR_DEPS=${MAPMOOR_DEPS}" "PROGRAMS=${programs}" ${arg_ENVIRONMENT})
  foreach(variable MPI RANKS COMPONENT PRELOAD ACTIVE SKIP)
    list(APPEND environment "${variable}=${arg_${variable}}")
  endforeach()
  foreach(suite IN LISTS arg_SUITES)
    mapmoor_add_test(${name}.${suite} "${arg_SCRIPT}" ${suite})
    set_tests_properties(${name}.${suite} PROPERTIES ENVIRONMENT "${environment}")
  endforeach()
endfunction()
