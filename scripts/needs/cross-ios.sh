rust_target aarch64-apple-ios
