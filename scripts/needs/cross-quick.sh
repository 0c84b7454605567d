# The C compiler alone, and standard libraries: nothing here needs an emulator.
apt_install gcc-i686-linux-gnu libc6-dev-i386-cross libc6-i386 lib32gcc-s1
rust_target i686-unknown-linux-gnu
rust_target x86_64-pc-windows-gnu
rust_target aarch64-apple-darwin
rust_target aarch64-apple-ios
rust_target aarch64-linux-android
