# The other compiler and linkers. gold comes with binutils on older systems.
apt_install clang lld llvm
have ld.gold || apt_install binutils-gold
