#!/usr/bin/env bash
# start_sooner.sh PROGRAMS MAPMOOR FOLDER: times an unchanged program on a large model, alone and then
# twice under `mapmoor run --fast`, and fails if the outputs differ. PROGRAMS is the folder in which
# run_model.cpp was built, and MAPMOOR is the command. The model and the cache go in FOLDER.
set -euo pipefail
app=$1/run_model_stock mapmoor=$2 folder=$3
model=$folder/demo_xnn.pte

fail() { echo "$*" >&2 && exit 1; }

# Its weights repeat, so it is small when compressed. ExecuTorch packs them like any others.
mkdir -p "$folder"
python3 -c 'import lzma, shutil, sys; shutil.copyfileobj(lzma.open(sys.argv[1]), sys.stdout.buffer)' \
  "$(dirname "$0")/demo_xnn.pte.xz" >"$model"
export MAPMOOR_CACHE_DIR=$folder/cache
rm -rf "$MAPMOOR_CACHE_DIR"

expected=
# start LABEL [COMMAND...]: runs the program behind that command.
start() {
  local output began=${EPOCHREALTIME/[.,]/}
  output=$("${@:2}" "$app" file "$model" 2>"$folder/log") || fail "$(<"$folder/log")"
  printf '%-31s %5d ms  %s\n' "$1" $(((${EPOCHREALTIME/[.,]/} - began) / 1000)) "$output"
  [[ $output == "${expected:=$output}" ]] || fail "The outputs differ."
}

start stock
start "mapmoor run --fast, first time" "$mapmoor" run --fast --
start "mapmoor run --fast, again" "$mapmoor" run --fast --
echo "The outputs are identical."
