#!/usr/bin/env bash
# Stands in for ssh. It runs the command on this machine, under the host name that it is given.
set -euo pipefail
node=$1
shift
# Open MPI's daemons must not share a session folder.
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR
unshare --uts sh -c "hostname $node && $*"
