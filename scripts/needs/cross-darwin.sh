# LLVM's tools, and in $dir/sdk the headers and the list of functions of macOS that come with Zig.
# Zig's own linker cannot limit what a library exports.
apt_install clang lld llvm
pip_install --only-binary :all: ziglang==0.15.2
mkdir -p "$dir/sdk/usr"
ln -sfn "$dir/ziglang/lib/libc/include/any-macos-any" "$dir/sdk/usr/include"
ln -sfn "$dir/ziglang/lib/libc/darwin" "$dir/sdk/usr/lib"
rust_target aarch64-apple-darwin
