# The Rust release that Cargo.toml names as the minimum.
conda_install "rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$scripts/../Cargo.toml")"
