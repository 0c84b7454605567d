#!/usr/bin/env bash
# Checks of the installed header and libraries. The arguments name one, and are passed to it.
set -euo pipefail

shared=$MAPMOOR_LIBRARY_DIR/libmapmoor.so
exports() { "$MAPMOOR_SOURCE_DIR/scripts/exports" "$1"; }
functions() { exports "$shared" | cut -d@ -f1 | LC_ALL=C sort; }
fail() { echo "$*" >&2 && exit 1; }

# Prints a C file that has the given line for each options struct, whose name replaces \1.
for_each_options() {
  echo '#include <mapmoor.h>'
  sed -n "s/^} \(mapmoor_.*_options\);/$1/p" "$MAPMOOR_INCLUDE_DIR/mapmoor.h"
}

header_is_current() {
  "$MAPMOOR_SOURCE_DIR/scripts/abi" run header >mapmoor.h
  diff -u "$MAPMOOR_SOURCE_DIR/include/mapmoor.h" mapmoor.h ||
    fail "the header differs from src/ffi: run 'make header'"
}

header_compiles_cleanly() {
  local compiler header
  # -I, since compilers keep quiet about system headers.
  local flags=(-fsyntax-only -Werror -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wundef
    -Wcast-qual -I "$MAPMOOR_INCLUDE_DIR")
  for_each_options '\1 the_\1 = MAPMOOR_OPTIONS_INIT(\1);' >options.c
  for compiler in gcc clang; do
    "$compiler" "${flags[@]}" -std=c99 -Wstrict-prototypes -xc options.c
    "$compiler" "${flags[@]}" -std=c++11 -Wold-style-cast -Wzero-as-null-pointer-constant -xc++ \
      options.c
    "$compiler" "${flags[@]}" -std=c++20 -xc++ - <<<'#include <mapmoor.hpp>'
    for header in "$MAPMOOR_SOURCE_DIR"/include/{mapmoor.h,mapmoor.hpp,mapmoor/*.hpp}; do
      "$compiler" "${flags[@]}" -std=c++17 -Wold-style-cast -fno-exceptions -fno-rtti -xc++ - \
        <<<"#include \"$header\""
    done
  done
}

# Padding would give an options struct bytes that the caller never set.
options_have_no_padding() {
  local target
  for_each_options 'char the_\1[sizeof(\1)];' >options.c
  for target in x86_64-linux-gnu i686-linux-gnu armv7-linux-gnueabihf x86_64-windows-gnu; do
    clang --target=$target -ffreestanding -fsyntax-only -Wpadded -I "$MAPMOOR_INCLUDE_DIR" \
      options.c 2>log
    if grep 'padding.*_options' log; then fail "on $target"; fi
  done
}

declarations_are_as_released() {
  "$MAPMOOR_SOURCE_DIR/scripts/abi" run frozen 2>&1 | tee log
  # ctest2 passes when it could parse nothing.
  local checks
  checks=$(sed -n 's/^PASSED \([0-9]*\) tests$/\1/p' log)
  ((checks > $(wc -l <"$MAPMOOR_SOURCE_DIR/abi/frozen/symbols.txt"))) || fail "too few checks ran"
}

# The frozen programs pass with the release's headers, and so must with today's.
frozen=$MAPMOOR_SOURCE_DIR/abi/cpp/release_
strict=(-Werror -Wall -Wextra -Wpedantic -Wconversion -Wshadow)

# run_frozen_program RELEASE COMPILER...
run_frozen_program() {
  "${@:2}" "${strict[@]}" "$frozen${1/./_}.cpp" "$shared" -Wl,-rpath,"$MAPMOOR_LIBRARY_DIR" -o frozen
  ./frozen
}

cpp_is_as_released() {
  local release released
  for release in 1.0 1.1; do
    released=$("$MAPMOOR_SOURCE_DIR/scripts/released" $release)
    run_frozen_program $release g++ -std=c++17 -I "$released/include"
    run_frozen_program $release g++ -std=c++17 -I "$MAPMOOR_INCLUDE_DIR"
    run_frozen_program $release clang++ -std=c++20 -fno-exceptions -fno-rtti -I "$MAPMOOR_INCLUDE_DIR"
  done
}

# The arguments are ExecuTorch's include folders.
executorch_cpp_is_as_released() {
  local released compile=(g++ -std=c++17 -fsyntax-only "${strict[@]}" "${@/#/-isystem}"
    -DC10_USING_CUSTOM_GENERATED_MACROS "${frozen}1_0_executorch.cpp")
  released=$("$MAPMOOR_SOURCE_DIR/scripts/released" 1.0)
  "${compile[@]}" -I "$released/include" -I "$released/adapters/executorch/include"
  "${compile[@]}" -I "$MAPMOOR_INCLUDE_DIR"
}

symbols_are_as_released() {
  exports "$shared" | diff -u "$MAPMOOR_SOURCE_DIR/abi/frozen/symbols.txt" - ||
    fail "a released symbol must stay; if you only added some, run 'make freeze'"
  readelf --dynamic "$shared" | grep -F 'soname: [libmapmoor.so.1]'
}

only_the_api_is_exported() {
  grep -v '^ *//' "$MAPMOOR_INCLUDE_DIR/mapmoor.h" | grep -o 'mapmoor_[a-z0-9_]*(' | tr -d '(' |
    LC_ALL=C sort >declared
  functions | diff -u declared -
  exports "$MAPMOOR_LIBRARY_DIR/libmapmoor.a" | diff -u declared -
}

c_tests_call_every_function() {
  find "$1" -name '*.c.o' -exec nm --undefined-only --format=just-symbols {} + >called
  if functions | grep -vxFf called; then fail "no C program in c_tests/api calls those"; fi
}

"$@"
