# The installed tree. No file in it holds the prefix, so it can be moved.

include(CMakePackageConfigHelpers)

install(TARGETS mapmoor_shared mapmoor_static EXPORT mapmoor)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE-APACHE LICENSE-MIT DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/mapmoor")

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
