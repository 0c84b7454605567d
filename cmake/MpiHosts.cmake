# Builds things for each MPI of scripts/mpi, for the tests and benchmarks. Not part of the package.
include_guard(GLOBAL)
include("${MAPMOOR_SOURCE_DIR}/adapters/pmpi/Layer.cmake")

# mapmoor_mpi_host(<mpi>)
# If that MPI is installed, makes mpi::<mpi>, to link C programs with, and mapmoor_mpi_<mpi>, the
# PMPI layer for it, in <build>/pmpi/<mpi>.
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
  list(FILTER includes INCLUDE REGEX "^-I")
  list(TRANSFORM includes REPLACE "^-I" "")
  list(FILTER libraries INCLUDE REGEX "^-(L|l|Wl,)")
  add_library(mpi::${mpi} INTERFACE IMPORTED GLOBAL)
  target_include_directories(mpi::${mpi} INTERFACE ${includes})
  target_link_libraries(mpi::${mpi} INTERFACE ${libraries})
  mapmoor_mpi_layer(mapmoor_mpi_${mpi} "${PROJECT_BINARY_DIR}/pmpi/${mpi}" ${includes})
endfunction()
