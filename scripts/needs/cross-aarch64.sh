apt_install g++-aarch64-linux-gnu qemu-user
rust_target aarch64-unknown-linux-gnu
