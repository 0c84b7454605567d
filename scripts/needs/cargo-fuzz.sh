# It only starts cargo, so it needs no optimising.
once cargo install --quiet --locked --debug --root "$dir" cargo-fuzz
expose "$dir/bin/cargo-fuzz"
