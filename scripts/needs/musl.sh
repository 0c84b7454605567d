apt_install musl-tools
rust_target "$(uname -m)-unknown-linux-musl"
