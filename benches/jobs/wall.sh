#!/usr/bin/env bash
# usage: wall.sh BYTES COMMAND...
# Prints the milliseconds that the command takes. Unless BYTES is "any", it must fill log.out with that
# many of 'x'.
set -euo pipefail
rm -f log.out
start=${EPOCHREALTIME//[^0-9]/}
"${@:2}" >&2
end=${EPOCHREALTIME//[^0-9]/}
[[ $1 == any ]] || head -c "$1" /dev/zero | tr '\0' x | cmp - log.out >&2
echo "$((end - start))e-3"
