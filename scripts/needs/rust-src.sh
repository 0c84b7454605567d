# The source of Rust's standard library, which ThreadSanitizer must see too.
conda_install --no-deps "rust-src=$(rustc --version | cut -d' ' -f2)"
