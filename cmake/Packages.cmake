# `cpack` makes a .tar.gz, and `cpack -G DEB` a Debian package.

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The mapmoor project")
set(CPACK_PACKAGE_VENDOR mapmoor)
set(CPACK_PACKAGE_FILE_NAME
    "mapmoor-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The library, its headers, the mapmoor command, and the drop-ins that switch
unchanged programs over to it.")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/DebianDepends.cmake")
# All but the Python package, which only a wheel has a place for.
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};mapmoor;Unspecified;/")

set(control "${PROJECT_BINARY_DIR}/debian")
file(CONFIGURE OUTPUT "${control}/triggers" CONTENT "activate-noawait ldconfig\n")
file(CONFIGURE OUTPUT "${control}/shlibs" CONTENT "libmapmoor 1 mapmoor (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${control}/triggers" "${control}/shlibs")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
