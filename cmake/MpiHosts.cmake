# Builds things for each MPI of scripts/mpi, for the tests and benchmarks. Not part of the package.
include_guard(GLOBAL)

# mapmoor_mpi_host(<mpi>)
# If that MPI is installed, makes mpi::<mpi>, to link C programs with.
function(mapmoor_mpi_host mpi)
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env "MAPMOOR_DEPS=${MAPMOOR_DEPS}"
            "${MAPMOOR_SOURCE_DIR}/scripts/mpi" ${mpi} cc -show
    OUTPUT_VARIABLE command RESULT_VARIABLE missing ERROR_QUIET)
  if(missing OR TARGET mpi::${mpi})
    return()
  endif()
  separate_arguments(includes UNIX_COMMAND "${command}")
  set(libraries ${includes})
  set(definitions ${includes})
  list(FILTER definitions INCLUDE REGEX "^-D")
  list(FILTER includes INCLUDE REGEX "^-I")
  list(TRANSFORM includes REPLACE "^-I" "")
  list(FILTER libraries INCLUDE REGEX "^-(L|l|Wl,)")
  add_library(mpi::${mpi} INTERFACE IMPORTED GLOBAL)
  target_include_directories(mpi::${mpi} INTERFACE ${includes})
  target_link_libraries(mpi::${mpi} INTERFACE ${libraries})
  target_compile_options(mpi::${mpi} INTERFACE ${definitions})
endfunction()
