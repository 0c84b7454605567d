#!/usr/bin/env bash
# Uses mapmoor from a project outside the checkout. The argument names the way.
set -euo pipefail
shopt -s nullglob

here=$(cd "$(dirname "$0")" && pwd)
build=$MAPMOOR_SOURCE_DIR/build/mapmoor
lib=${MAPMOOR_LIBRARY_DIR#"$MAPMOOR_PREFIX"/}
# CMake reads these variables too.
read -ra cc <<<"${CC:-cc} ${LDFLAGS:-}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$here/consumer" .

fail() { echo "$*" >&2 && exit 1; }
skip() { echo "skipped: $*" && exit 77; }
works() { [[ $("$@") == ELF ]] || fail "$* printed the wrong bytes"; }
needs_shared() { [[ $(readelf --dynamic "$1") == *libmapmoor.so.1* ]]; }

# Builds and runs the consumer. Arguments: the folder that all of mapmoor must come from, then
# CMake's.
consume() {
  local adapters source
  adapters=$(sed -n 's/^ *mapmoor_source_adapter(\([a-z0-9]*\).*/\1/p' \
    "$MAPMOOR_SOURCE_DIR"/adapters/*/CMakeLists.txt /dev/null | paste -sd';')
  cmake -S consumer -B out -DADAPTERS="$adapters" "${@:2}"
  cmake --build out
  works out/with_shared
  works out/with_static
  [[ $(ldd out/with_shared) == *"=> $1/"* ]] || fail "libmapmoor.so did not come from $1"
  if needs_shared out/with_static; then fail "mapmoor::static gave the shared library"; fi
  while read -r source; do
    [[ -f $source && $source == "$1"/* ]] || fail "an adapter's source is not in $1: $source"
  done < <(cat out/*.sources /dev/null)
}

move_prefix() {
  cp -a "$MAPMOOR_PREFIX" "$1"
  if grep -rIlF "$MAPMOOR_SOURCE_DIR" "$1"; then fail "those files hold a path of the build"; fi
}

find_package_in_a_moved_prefix() {
  move_prefix "moved here"
  consume "$work/moved here" -DCMAKE_PREFIX_PATH="$work/moved here"
}

pkg_config_in_a_moved_prefix() {
  local flags
  move_prefix moved
  export PKG_CONFIG_LIBDIR=$work/moved/$lib/pkgconfig
  read -ra flags < <(pkg-config --cflags --libs mapmoor)
  "${cc[@]}" consumer/main.c "${flags[@]}" -o shared
  needs_shared shared
  works env LD_LIBRARY_PATH="moved/$lib" ./shared
  read -ra flags < <(pkg-config --static --cflags --libs mapmoor)
  "${cc[@]}" -static consumer/main.c "${flags[@]}" -o static
  works ./static
}

fetch_content() {
  [[ -e $MAPMOOR_SOURCE_DIR/.git ]] || skip "the source is not a git checkout"
  # The working tree as it is now, not as last committed.
  git init --quiet --initial-branch=main origin
  git -C origin --work-tree="$MAPMOOR_SOURCE_DIR" add --all
  git -C origin -c user.name=test -c user.email=test@localhost commit --quiet --no-gpg-sign -m test
  consume "$work/out/_deps" -DGIT_URL="file://$work/origin" -DMAPMOOR_CARGO_PROFILE=dev
}

pack() {
  [[ -f $build/CPackConfig.cmake ]] || skip "there is no build in $build"
  cpack --config "$build/CPackConfig.cmake" -G "$1" -B "$work"
}

debian_package() {
  pack DEB
  [[ $(dpkg-deb --field mapmoor_*.deb Package) == mapmoor ]]
  dpkg-deb --extract mapmoor_*.deb root
  # Only a wheel has a place for the Python package.
  diff <(cd "$MAPMOOR_PREFIX" && find . -path ./lib/python -prune -o -print | sort) \
    <(cd root/usr && find . | sort)
  consume "$work/root/usr" -DCMAKE_PREFIX_PATH="$work/root/usr"
}

tar_package() {
  pack TGZ
  mkdir root
  tar --extract --file mapmoor-*.tar.gz --directory root --strip-components=1
  consume "$work/root" -DCMAKE_PREFIX_PATH="$work/root"
}

beside_another_rust_library() {
  local lto ours=$MAPMOOR_LIBRARY_DIR/libmapmoor.a
  local link=("${cc[@]}" -I "$MAPMOOR_INCLUDE_DIR" -u other_start -o both consumer/main.c)
  for lto in off fat; do
    rustc --edition=2021 --crate-type=staticlib -Clto=$lto "$here/other.rs" -o other.a
    "${link[@]}" "$ours" other.a -lpthread -ldl -lm -lrt
    [[ $(./both) == $'caught: true\nELF' ]]
    "${link[@]}" other.a "$ours" -lpthread -ldl -lm -lrt
    [[ $(./both) == $'caught: true\nELF' ]]
  done
}

static_library_unwinds() {
  "${cc[@]}" -I "$MAPMOOR_INCLUDE_DIR" -Wl,--gc-sections "$here/unwinding.c" \
    "$MAPMOOR_LIBRARY_DIR/libmapmoor.a" -lpthread -ldl -lm -lrt -o unwinding
  ./unwinding || fail "libmapmoor.a has lost its unwind tables"
}

only_cxx_gets_cxx17() {
  cp -r "$here/standards" .
  cmake -S standards -B out -DCMAKE_PREFIX_PATH="$MAPMOOR_PREFIX"
  cmake --build out
  works out/in_c
  works out/cxx/owners_mapmoor
  works out/cxx/owners_static
  [[ $(out/cxx/c_api) == "201103 "* ]] || fail "MAPMOOR_C_API_ONLY did not keep C++11"
}

needs_optimisation() {
  if grep -qsx 'MAPMOOR_CARGO_PROFILE:STRING=dev' "$build/CMakeCache.txt"; then
    skip "the library was built without optimisation"
  fi
}

# The same program, with the loader in it and without.
loader_only_size() {
  local growth
  needs_optimisation
  consume "$MAPMOOR_PREFIX" -DCMAKE_PREFIX_PATH="$MAPMOOR_PREFIX" \
    -DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-sections
  strip out/with_static out/with_shared
  growth=$(($(wc -c <out/with_static) - $(wc -c <out/with_shared)))
  echo "the static library adds $growth bytes to a program that uses only the loader"
  ((growth < 400000))
}

stripped_size() {
  local size
  needs_optimisation
  strip "$MAPMOOR_LIBRARY_DIR/libmapmoor.so" -o stripped
  size=$(wc -c <stripped)
  echo "the stripped shared library has $size bytes"
  ((size < 1500000))
}

"$@"
