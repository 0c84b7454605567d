# `cpack` makes a .tar.gz, and `cpack -G DEB` a Debian package.

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The mapmoor project")
set(CPACK_PACKAGE_VENDOR mapmoor)
set(CPACK_PACKAGE_FILE_NAME
    "mapmoor-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
# Listed by hand: a drop-in's host is already in the process, so the package must not ask for it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6, libgcc-s1")
include(CPack)
