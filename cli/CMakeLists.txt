if(NOT MAPMOOR_DROP_INS OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# The command finds the drop-ins from where it is, so the installation can be moved.
cmake_path(ABSOLUTE_PATH MAPMOOR_DROP_IN_DIR BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}"
           OUTPUT_VARIABLE drop_ins)
cmake_path(RELATIVE_PATH drop_ins BASE_DIRECTORY "${CMAKE_INSTALL_FULL_BINDIR}")
mapmoor_cargo_program(mapmoor_cli mapmoor-cli mapmoor --config "env.MAPMOOR_DROP_INS='${drop_ins}'")

if(CMAKE_CROSSCOMPILING)
  message(STATUS "No manual pages or completions: the command writes them, and is for another system")
  return()
endif()
get_target_property(command mapmoor_cli MAPMOOR_FILE)
set(manual "${CMAKE_CURRENT_BINARY_DIR}/manual")
add_custom_target(
  mapmoor_manual ALL
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${manual}"
  COMMAND "${command}" --write-manual "${manual}"
  COMMAND gzip -9nr "${manual}/man1"
  VERBATIM)
add_dependencies(mapmoor_manual mapmoor_cli)
set(share "${CMAKE_INSTALL_DATAROOTDIR}")
install(DIRECTORY "${manual}/man1" TYPE MAN)
install(FILES "${manual}/mapmoor.bash" DESTINATION "${share}/bash-completion/completions"
        RENAME mapmoor)
install(FILES "${manual}/mapmoor.fish" DESTINATION "${share}/fish/vendor_completions.d")
install(FILES "${manual}/_mapmoor" DESTINATION "${share}/zsh/site-functions")
# Under /usr, Debian's zsh looks only here.
install(FILES "${manual}/_mapmoor" DESTINATION "${share}/zsh/vendor-completions")
