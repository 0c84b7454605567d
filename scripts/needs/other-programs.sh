# Kinds of program that `mapmoor run` must leave alone.
apt_install musl-dev
[[ $(uname -m) != x86_64 ]] || apt_install libc6-i386
