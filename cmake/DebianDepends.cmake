# cpack runs this once the files are in place. It finds the newest glibc that any of them asks for.
# Not dpkg-shlibdeps, which answers for this machine's glibc, whichever one they were linked with.

file(GLOB_RECURSE binaries "${CPACK_TEMPORARY_DIRECTORY}/*.so*" "${CPACK_TEMPORARY_DIRECTORY}/*/mapmoor")
set(versions "")
foreach(binary IN LISTS binaries)
  file(STRINGS "${binary}" found REGEX "^GLIBC_[0-9.]+$")
  list(APPEND versions ${found})
endforeach()
if(versions)
  list(SORT versions COMPARE NATURAL)
  list(GET versions -1 newest)
  string(REPLACE GLIBC_ "" newest ${newest})
  # A drop-in's host is already in the process, so the package does not ask for it.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${newest}), libgcc-s1 | libgcc1")
endif()
