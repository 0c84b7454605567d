#!/usr/bin/env bash
# jobs.sh FOLDER CHECK: runs the real MPICH, with and without the adapter, in a 64 MB /dev/shm.
set -euo pipefail

if [[ ! -v MAPMOOR_TEST_ISOLATED ]]; then
  isolate=(unshare --mount --ipc)
  ((EUID == 0)) || isolate+=(--map-root-user)
  "${isolate[@]}" true || { echo "skipped: this system allows no private namespaces" && exit 77; }
  MAPMOOR_TEST_ISOLATED=1 exec "${isolate[@]}" "$0" "$@"
fi
mount -t tmpfs -o size=64m tmpfs /dev/shm

folder=$1
fail() { echo "$*" >&2 && exit 1; }
job() { timeout 100 "$MAPMOOR_SOURCE_DIR/scripts/mpi" mpich run -n 2 "$folder/windows_$1" "${@:2}"; }
ours() { "$MAPMOOR_PREFIX/bin/mapmoor" ls | grep '^segment' || true; }

windows_work_as_in_stock() {
  job stock 1 3 >theirs
  MAPMOOR_LOG=1 job mapmoor 1 3 >ours 2>log
  diff theirs ours
  grep -q 'symmetric: 1' ours
  grep -q 'segment .*created with 2 MiB' log || fail "the adapter was not used"
}

a_small_dev_shm_is_no_limit() {
  if job stock 100 1 &>theirs; then fail "stock no longer fails"; fi
  grep -q 'Bus error' theirs
  job mapmoor 100 1
}

a_killed_job_leaves_nothing() {
  local nap first second
  for nap in 0 0.01 0.03 0.07 0.15; do
    rm -f pids && mkfifo pids
    job mapmoor 1 -1 >pids 2>&1 &
    {
      read -r first && read -r second
      [[ $(ours) == *live* ]] || fail "a running job has no segment"
      sleep $nap
      kill -KILL "$first" "$second"
      cat >/dev/null
    } <pids
    wait $! || true
    # A kill within microseconds of a segment's birth leaves an entry, which holds no pages.
    awk 'NR > 1 && $3 == 610 && $15 != 0 { print; found = 1 } END { exit found }' /proc/sysvipc/shm
    if compgen -G '/dev/shm/mpich*'; then fail "files are left"; fi
  done
  "$MAPMOOR_PREFIX/bin/mapmoor" gc
  [[ -z $(ours) ]] || fail "segments are left: $(ours)"
}

"$2"
