# The PMPI layer. It needs no MPI to build: it finds out at run time which one a process has.
if(NOT MAPMOOR_DROP_INS OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()
include(../preload/Preload.cmake)

# Builds of release 1.0 were told their MPI. Reading it keeps CMake from calling it unused.
if(MPI_C_COMPILER)
  message(STATUS "MPI_C_COMPILER is not needed: one libmapmoor_mpi.so serves every MPI")
endif()

mapmoor_cargo_staticlib(mapmoor_pmpi mapmoor-pmpi)
add_library(mapmoor_mpi SHARED ../preload/search.c)
set_target_properties(mapmoor_mpi PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_definitions(mapmoor_mpi PRIVATE _GNU_SOURCE)
target_link_libraries(mapmoor_mpi PRIVATE mapmoor_pmpi)
# The exported functions are in one object, which this pulls in.
target_link_options(mapmoor_mpi PRIVATE LINKER:--undefined=PMPI_File_open)
mapmoor_preloadable(mapmoor_mpi C "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
install(TARGETS mapmoor_mpi DESTINATION "${MAPMOOR_DROP_IN_DIR}")
