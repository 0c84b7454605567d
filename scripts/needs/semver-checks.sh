# Pinned, since each release reads the rustdoc output of only a few Rust releases. Its own profile
# optimises its dependencies even with --debug, which takes far longer than it saves here.
once cargo install --quiet --locked --debug --root "$dir" cargo-semver-checks@0.51.0 \
  --config profile.dev.debug=false --config 'profile.dev.package."*".opt-level=0'
expose "$dir/bin/cargo-semver-checks"
