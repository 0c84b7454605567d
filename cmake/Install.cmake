# The installed tree. No file in it holds the prefix, so it can be moved.

include(CMakePackageConfigHelpers)

if(SKBUILD)
  # A wheel holds each symbolic link as a copy, so there the SONAME is the library's real name.
  set_property(TARGET mapmoor_shared PROPERTY VERSION)
endif()
install(TARGETS mapmoor_shared mapmoor_static EXPORT mapmoor)
install(DIRECTORY include/ TYPE INCLUDE)

set(documents "${CMAKE_INSTALL_DATADIR}/doc/mapmoor")
install(FILES LICENSE-APACHE LICENSE-MIT DESTINATION "${documents}")
if(PROJECT_IS_TOP_LEVEL)
  set(notices "${PROJECT_BINARY_DIR}/notices")
  set(script "${CMAKE_CURRENT_LIST_DIR}/WriteNotices.cmake")
  add_custom_command(
    OUTPUT "${notices}/copyright"
    COMMAND "${CMAKE_COMMAND}" "-DNOTICES=${notices}" "-DCARGO=${MAPMOOR_CARGO}"
            "-DCARGO_FLAGS=${MAPMOOR_CARGO_FLAGS}" "-DRUST_TARGET=${MAPMOOR_RUST_TARGET}"
            "-DRUSTC=${MAPMOOR_RUSTC}" "-DEXECUTORCH_DIR=${executorch_DIR}" -P "${script}"
    DEPENDS Cargo.lock "${script}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    VERBATIM)
  add_custom_target(mapmoor_notices ALL DEPENDS "${notices}/copyright")
  install(DIRECTORY "${notices}/" DESTINATION "${documents}")
endif()

set(config "${CMAKE_INSTALL_LIBDIR}/cmake/mapmoor")
write_basic_package_version_file(mapmoorConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT mapmoor NAMESPACE mapmoor:: FILE mapmoorTargets.cmake DESTINATION "${config}")
install(FILES cmake/mapmoorConfig.cmake "${PROJECT_BINARY_DIR}/mapmoorConfigVersion.cmake"
        DESTINATION "${config}")

file(RELATIVE_PATH pc_includedir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM MAPMOOR_SYSTEM_LIBRARIES PREPEND -l OUTPUT_VARIABLE pc_private)
list(JOIN pc_private " " pc_private)
configure_file(cmake/mapmoor.pc.in mapmoor.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/mapmoor.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
