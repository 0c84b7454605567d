#!/usr/bin/env bash
# Checks of the manual. The arguments name one, and are passed to it.
set -euo pipefail

pages=("$MAPMOOR_SOURCE_DIR"/*.md "$MAPMOOR_SOURCE_DIR"/docs/*.md)

example() {
  cp "$MAPMOOR_SOURCE_DIR/c_tests/executorch/models/add.pte" model.pte
  "$@"
}

mpi_example() {
  local mpi=("$MAPMOOR_SOURCE_DIR/scripts/mpi" openmpi4)
  "${mpi[@]}" cc -Wall -Werror -I "$MAPMOOR_INCLUDE_DIR" "$1" -o example
  "$MAPMOOR_PREFIX/bin/mapmoor" run "${mpi[@]}" run -n 2 ./example
}

reference_is_current() {
  python3 "$MAPMOOR_SOURCE_DIR/scripts/reference.py" >reference.md
  diff -u "$MAPMOOR_SOURCE_DIR/docs/reference.md" reference.md || ! echo "run 'make header'"
  cut -d@ -f1 "$MAPMOOR_SOURCE_DIR/abi/frozen/symbols.txt" | sed 's/^/### /' >functions
  if grep -vxFf reference.md functions; then return 1; fi
}

links_lead_somewhere() {
  local page link
  for page in "${pages[@]}"; do
    while read -r link; do
      [[ -e $(dirname "$page")/$link ]] || { echo "$page: no $link" && return 1; }
    done < <(grep -oP '\]\(\K[^)#:]+(?=[)#])' "$page")
  done
}

"$@"
