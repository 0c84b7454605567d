# mca_sharedfp_mapmoor.so in the real Open MPI 4.1 and 5.0. MAPMOOR_TEST_MPI4PY=1 adds mpi4py's tests.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
  return()
endif()
include(Variant.cmake)

add_library(other_version MODULE other_version.c)

set(suites all hardship guest long_name load singleton fortran kills)
if("$ENV{MAPMOOR_TEST_MPI4PY}")
  list(APPEND suites mpi4py)
else()
  mapmoor_skip(mpi_io.mpi4py "opt-in: MAPMOOR_TEST_MPI4PY=1")
endif()
# Open MPI deals with these before it calls a component.
set(layer_only current_displacement_follows_the_data bad_arguments_hang_nobody)
foreach(mpi openmpi4 openmpi5)
  set(variant mpi_io.${mpi} MPI ${mpi} COMPONENT "${MAPMOOR_DROP_IN_DIR}/mca_sharedfp_mapmoor.so"
              ACTIVE "mapmoor: sharedfp: active on")
  mapmoor_mpi_io_variant(${variant} SUITES ${suites} SKIP opens_leak_nothing ${layer_only})
  mapmoor_mpi_io_variant(
    ${variant}
    SCRIPT "${CMAKE_CURRENT_SOURCE_DIR}/component.sh"
    SUITES selection versions two_nodes locks leaks stock_fails
    ENVIRONMENT "OTHER_VERSION=$<TARGET_FILE:other_version>")
endforeach()

mapmoor_mpi_io_variant(mpi_io.headers MPI openmpi4 SCRIPT "${CMAKE_CURRENT_SOURCE_DIR}/component.sh"
                       SUITES mirrors)

# A second opinion on the model.
mapmoor_mpi_io_variant(mpi_io.stock_mpich MPI mpich RANKS 2 SUITES model
                       ENVIRONMENT MODEL_SEEDS=3 "MODEL_WITHOUT=short_reads bad_seeks")
