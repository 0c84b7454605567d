# libmapmoor_mpi.so in the real MPIs. MAPMOOR_TEST_MPI4PY=1 adds mpi4py's tests.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
  return()
endif()
include(../mpi_io/Variant.cmake)
include("${MAPMOOR_SOURCE_DIR}/cmake/MpiHosts.cmake")

add_executable(pmpi_plugin_host plugin_host.c)
target_link_libraries(pmpi_plugin_host PRIVATE ${CMAKE_DL_LIBS})

foreach(mpi openmpi4 openmpi5 mpich)
  mapmoor_mpi_host(${mpi})
  if(NOT TARGET mpi::${mpi})
    mapmoor_missing_host(pmpi.${mpi} "run scripts/need ${mpi}")
    continue()
  endif()
  set(folder "${PROJECT_BINARY_DIR}/pmpi/${mpi}")

  add_library(pmpi_${mpi}_objects OBJECT ../mpi_io/harness.c rules.c behind.c endings.c)
  set_target_properties(pmpi_${mpi}_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(pmpi_${mpi}_objects PRIVATE _GNU_SOURCE)
  target_include_directories(pmpi_${mpi}_objects PRIVATE ../mpi_io)
  target_link_libraries(pmpi_${mpi}_objects PRIVATE mpi::${mpi})
  # The same cases as a program and as a plug-in, each without the layer and linked with it.
  foreach(name cases linked plugin linked_plugin)
    set(target pmpi_${mpi}_${name})
    if(name MATCHES plugin)
      add_library(${target} MODULE)
    else()
      add_executable(${target})
    endif()
    if(name MATCHES linked)
      target_link_libraries(${target} PRIVATE mapmoor_mpi_${mpi})
    endif()
    target_link_libraries(${target} PRIVATE pmpi_${mpi}_objects mpi::${mpi})
    set_target_properties(
      ${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "" RUNTIME_OUTPUT_DIRECTORY "${folder}"
                           LIBRARY_OUTPUT_DIRECTORY "${folder}")
  endforeach()
  # As a program that the dynamic linker binds in other ways, and one with the profiler's hook.
  foreach(name bound profiled)
    add_executable(pmpi_${mpi}_${name})
    target_link_libraries(pmpi_${mpi}_${name} PRIVATE pmpi_${mpi}_objects mpi::${mpi})
    set_target_properties(pmpi_${mpi}_${name} PROPERTIES OUTPUT_NAME ${name}
                                                         RUNTIME_OUTPUT_DIRECTORY "${folder}")
  endforeach()
  target_link_options(pmpi_${mpi}_bound PRIVATE -no-pie LINKER:-z,now,-z,relro,--hash-style=sysv)
  target_link_options(pmpi_${mpi}_profiled PRIVATE -pg)
  add_library(pmpi_${mpi}_tool MODULE tool.c)
  target_link_libraries(pmpi_${mpi}_tool PRIVATE mpi::${mpi})
  set_target_properties(pmpi_${mpi}_tool PROPERTIES OUTPUT_NAME tool PREFIX ""
                                                    LIBRARY_OUTPUT_DIRECTORY "${folder}")
  add_library(pmpi_${mpi}_from_c OBJECT mixed.c)
  target_link_libraries(pmpi_${mpi}_from_c PRIVATE mpi::${mpi})
  add_custom_command(
    OUTPUT "${folder}/mixed"
    COMMAND "${CMAKE_COMMAND}" -E env "MAPMOOR_DEPS=${MAPMOOR_DEPS}"
            "${MAPMOOR_SOURCE_DIR}/scripts/mpi" ${mpi} fortran "${CMAKE_CURRENT_SOURCE_DIR}/mixed.f90"
            "$<TARGET_OBJECTS:pmpi_${mpi}_from_c>" -o "${folder}/mixed"
    DEPENDS mixed.f90 mixed.c pmpi_${mpi}_from_c
    VERBATIM)
  add_custom_target(pmpi_${mpi}_mixed ALL DEPENDS "${folder}/mixed")

  set(variant MPI ${mpi} RANKS 2 PRELOAD "${folder}/libmapmoor_mpi.so" ACTIVE "mpi: .*: active in")
  set(environment MODEL_SEEDS=20 LEAK_OPENS=200 "LAYERS=${PROJECT_BINARY_DIR}/pmpi"
                  "MAPMOOR_PREFIX=${MAPMOOR_PREFIX}" "MAPMOOR_DROP_IN_DIR=${MAPMOOR_DROP_IN_DIR}"
                  "PLUGIN_HOST=$<TARGET_FILE:pmpi_plugin_host>")
  # These are faults in the host's own open, which comes before the layer's.
  set(skips one_rank_lacks_descriptors)
  if(mpi STREQUAL openmpi4)
    # It cannot open a file whose name is one letter.
    list(APPEND skips comm_self_has_its_own_pointer)
  endif()
  if(mpi STREQUAL mpich)
    # Its status is wrong for a read past the end, in a view with holes.
    list(APPEND environment MODEL_SEEDS=6 MODEL_WITHOUT=short_reads)
    set(behind SKIP ${skips})
    # Its ranks never yield, so hundreds of opens take minutes on a busy machine.
    set(load RANKS 1)
  else()
    # Beside the component, as `mapmoor run` has it.
    set(behind COMPONENT "${MAPMOOR_DROP_IN_DIR}/mca_sharedfp_mapmoor.so" RANKS 3)
    set(load RANKS 2)
  endif()

  mapmoor_mpi_io_variant(pmpi.${mpi}.direct ${variant} SUITES all hardship guest SKIP ${skips}
                         ENVIRONMENT ${environment} MAPMOOR_WRITE_BEHIND=0)
  list(APPEND behind ENVIRONMENT ${environment} MAPMOOR_WRITE_BEHIND=1)
  mapmoor_mpi_io_variant(pmpi.${mpi}.behind ${variant} ${behind} SUITES all)
  mapmoor_mpi_io_variant(pmpi.${mpi}.behind ${variant} ${behind} ${load} SUITES load)
  # The wheel asks for MPICH by a name that Debian does not give it.
  if("$ENV{MAPMOOR_TEST_MPI4PY}" AND NOT mpi STREQUAL mpich)
    mapmoor_mpi_io_variant(pmpi.${mpi}.behind ${variant} ${behind} SUITES mpi4py)
  elseif(NOT mpi STREQUAL mpich)
    mapmoor_skip(pmpi.${mpi}.behind.mpi4py "opt-in: MAPMOOR_TEST_MPI4PY=1")
  endif()
  mapmoor_mpi_io_variant(
    pmpi.${mpi} ${variant} SCRIPT "${CMAKE_CURRENT_SOURCE_DIR}/layer.sh"
    SUITES rules endings fortran loading run nodes SKIP ${skips} ENVIRONMENT ${environment})
endforeach()
