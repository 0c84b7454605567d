apt_install g++-arm-linux-gnueabihf qemu-user
rust_target armv7-unknown-linux-gnueabihf
