include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/../preload/Preload.cmake")

# mapmoor_mpi_layer(<target> <folder> <MPI's include folders...>)
# Builds <folder>/libmapmoor_mpi.so, which links no MPI. Beside it, libmapmoor_mpi.host has one line
# that names the MPI and major version that it serves, such as "Open MPI 4" or "MPICH 4".
function(mapmoor_mpi_layer target folder)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  file(GLOB sources CONFIGURE_DEPENDS "${here}/*.c")
  add_library(${target} SHARED ${sources} "${here}/../preload/search.c")
  set_target_properties(
    ${target} PROPERTIES OUTPUT_NAME mapmoor_mpi LIBRARY_OUTPUT_DIRECTORY "${folder}"
                         C_VISIBILITY_PRESET hidden)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
  target_include_directories(${target} SYSTEM PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE mapmoor::static)
  mapmoor_preloadable(${target} C "${here}/exports.map")
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${CMAKE_OBJCOPY}" --output-target=binary --only-section=.mapmoor_host
            "$<TARGET_FILE:${target}>" "${folder}/libmapmoor_mpi.host"
    VERBATIM)
endfunction()
