if(NOT MAPMOOR_DROP_INS OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# The command finds the drop-ins from where it is, so the installation can be moved.
cmake_path(ABSOLUTE_PATH MAPMOOR_DROP_IN_DIR BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}"
           OUTPUT_VARIABLE drop_ins)
cmake_path(RELATIVE_PATH drop_ins BASE_DIRECTORY "${CMAKE_INSTALL_FULL_BINDIR}")
mapmoor_cargo_program(mapmoor_cli mapmoor-cli mapmoor --config "env.MAPMOOR_DROP_INS='${drop_ins}'")
