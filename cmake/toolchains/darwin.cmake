# macOS on ARM, with clang, lld and what `scripts/need cross-darwin` puts in MAPMOOR_DEPS. For C only.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER clang)
set(CMAKE_C_COMPILER_TARGET arm64-apple-macos11)
set(CMAKE_OSX_SYSROOT "$ENV{MAPMOOR_DEPS}/cross-darwin/sdk" CACHE PATH "The SDK of macOS")
foreach(kind EXE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld)
endforeach()
# CMake links with @rpath only if it knows that the system is new enough.
set(CMAKE_SYSTEM_VERSION 20)
# Debian has this one on the path only under a name with its version.
execute_process(COMMAND clang --print-prog-name=llvm-install-name-tool
                OUTPUT_VARIABLE CMAKE_INSTALL_NAME_TOOL OUTPUT_STRIP_TRAILING_WHITESPACE)
