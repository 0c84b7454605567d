# mpi4py's own tests, which are only in its source package.
unpack_source() {
  python3 -m pip download --quiet --no-deps --no-binary mpi4py --dest "$dir" "$1"
  tar -xzf "$dir"/*.tar.gz -C "$dir" --strip-components 1 --wildcards '*/test/'
}
once unpack_source mpi4py==4.1.0
