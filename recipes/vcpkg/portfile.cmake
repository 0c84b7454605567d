# The vcpkg port. It builds the checkout around it, with the cargo that is on PATH.
cmake_path(SET checkout NORMALIZE "${CURRENT_PORT_DIR}/../..")
# The Rust code is optimised in every build type, so one build serves both.
set(VCPKG_BUILD_TYPE release)
set(VCPKG_POLICY_MISMATCHED_NUMBER_OF_BINARIES enabled)

vcpkg_cmake_configure(SOURCE_PATH "${checkout}" OPTIONS -DMAPMOOR_DROP_INS=OFF)
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH lib/cmake/mapmoor)
vcpkg_fixup_pkgconfig()
vcpkg_install_copyright(FILE_LIST "${checkout}/LICENSE-APACHE" "${checkout}/LICENSE-MIT"
                                  "${CURRENT_PACKAGES_DIR}/share/doc/mapmoor/copyright")
