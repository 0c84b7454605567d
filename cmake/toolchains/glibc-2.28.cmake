# x86-64 Linux with glibc 2.28 or later, with the compilers of `scripts/need glibc-2.28`.
set(CMAKE_C_COMPILER "$ENV{MAPMOOR_DEPS}/glibc-2.28/bin/x86_64-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "$ENV{MAPMOOR_DEPS}/glibc-2.28/bin/x86_64-conda-linux-gnu-g++")
# With a target, cargo links with that compiler too.
set(MAPMOOR_RUST_TARGET x86_64-unknown-linux-gnu)
