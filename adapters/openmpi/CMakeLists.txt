# Open MPI's components. They need no MPI to build: they find the host's symbols when it loads them.
if(NOT MAPMOOR_DROP_INS OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

mapmoor_cargo_staticlib(mapmoor_openmpi mapmoor-openmpi)

# The linker keeps only what each component reaches.
foreach(framework mpool sharedfp)
  set(component mca_${framework}_mapmoor)
  mapmoor_rust_library(${component} MODULE mapmoor_openmpi EXPORTS ${component}_component)
  set_target_properties(${component} PROPERTIES PREFIX "")
  # The system's libgcc_s would keep out a newer one that the program loads later.
  target_link_options(${component} PRIVATE -static-libgcc)
  install(TARGETS ${component} DESTINATION "${MAPMOOR_DROP_IN_DIR}")
endforeach()
