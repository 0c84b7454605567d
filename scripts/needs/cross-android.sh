rust_target aarch64-linux-android
