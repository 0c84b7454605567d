# What each adapters/<host>/CMakeLists.txt uses.
include("${CMAKE_CURRENT_LIST_DIR}/../adapters/preload/Preload.cmake")

# Where preloadable libraries and MPI components are installed.
set(MAPMOOR_DROP_IN_DIR "${CMAKE_INSTALL_LIBDIR}/mapmoor")

# mapmoor_source_adapter(<host> <files...>)
# Makes mapmoor::<host>, which adds the files to the target that links it, and links the static
# library. The files are relative to the adapter's folder. Its real name is mapmoor_<host>_source.
function(mapmoor_source_adapter host)
  set(target mapmoor_${host}_source)
  set(folder "${CMAKE_INSTALL_DATADIR}/mapmoor/adapters/${host}")
  add_library(${target} INTERFACE)
  add_library(mapmoor::${host} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${host})
  target_link_libraries(${target} INTERFACE mapmoor_static)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    target_sources(${target} INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/${file}>"
                                       "$<INSTALL_INTERFACE:${folder}/${name}>")
  endforeach()
  install(FILES ${ARGN} DESTINATION "${folder}")
  install(TARGETS ${target} EXPORT mapmoor)
endfunction()

# mapmoor_install_drop_in(<target> <host and release>)
# Installs a preloadable library, and beside it a .host file that says what it was built for.
function(mapmoor_install_drop_in target host)
  set(note "${CMAKE_CURRENT_BINARY_DIR}/lib${target}.host")
  file(CONFIGURE OUTPUT "${note}" CONTENT "${host}\n")
  install(TARGETS ${target} DESTINATION "${MAPMOOR_DROP_IN_DIR}")
  install(FILES "${note}" DESTINATION "${MAPMOOR_DROP_IN_DIR}")
endfunction()
