# shellcheck shell=bash
# Sourced by a test script, to launch programs under the variant that its environment describes:
# MPI, RANKS, COMPONENT, PRELOAD, ACTIVE and SKIP, as in Variant.cmake, and PROGRAMS, their folder.

here=$(dirname "${BASH_SOURCE[0]}")
cases=$PROGRAMS/cases
skips=()
for name in $SKIP; do skips+=("-$name"); done
# Put before a program, so that the launcher itself does not get the layer.
layer=(env ${PRELOAD:+"LD_PRELOAD=$PRELOAD"})

fail() { echo "failed: $*" && exit 1; }
skip() { echo "skipped: $*" && exit 77; }

# mpi ACTION ARGUMENT...: scripts/mpi, in an empty folder. The output is also left in ./log.
mpi() {
  rm -rf files
  mkdir -p files/a files/b
  (cd files && "$here/../../scripts/mpi" "$MPI" ${COMPONENT:+--component "$COMPONENT"} "$@") 2>&1 |
    tee log
}

# run CASE...
run() { mpi run -n "$RANKS" "${layer[@]}" "$cases" "$@" "${skips[@]}"; }

run_fortran() {
  "$here/../../scripts/mpi" "$MPI" fortran "$here/two_files.f90" -o two_files
  MAPMOOR_LOG=1 mpi run -n "$RANKS" "${layer[@]}" "$PWD/two_files"
  logged "$ACTIVE"
}

# on_two_nodes PROGRAM ARGUMENT...: FAR_RANKS ranks, or 2, on two simulated nodes. Open MPI only.
on_two_nodes() (
  export OMPI_MCA_btl=self,tcp
  export OMPI_MCA_plm_rsh_agent=$here/other_node.sh PRTE_MCA_plm_ssh_agent=$here/other_node.sh
  set -- -n "${FAR_RANKS:-2}" --host node-a:2,node-b:2 --map-by node "${layer[@]}" "$@"
  if [[ $MPI == openmpi4 ]]; then
    OMPI_MCA_btl_tcp_if_include=lo mpi run "$@"
  else
    # Its daemons ignore loopback. It always runs in a network namespace of its own.
    mpi exec sh -ec 'ip link add near type veth peer name far
      ip address add 192.0.2.1/24 dev near
      ip link set near up && ip link set far up
      exec mpiexec --bind-to none "$@"' sh "$@"
  fi
)

logged() { grep -qE "$1" log || fail "the output lacks \"$1\""; }
not_logged() { ! grep -qE "$1" log || fail "the output has \"$1\""; }

# isolate ARGUMENT...: starts the script again, with a /dev/shm of its own.
isolate() {
  [[ -z ${ISOLATED:-} ]] || return 0
  local unshare=(unshare --mount --ipc)
  ((EUID == 0)) || unshare+=(--map-root-user)
  "${unshare[@]}" mount -t tmpfs none /dev/shm || skip "this needs a private mount namespace"
  ISOLATED=1 exec "${unshare[@]}" sh -c 'mount -t tmpfs none /dev/shm && exec "$@"' sh "$0" "$@"
}

# leftovers CASE: runs a case that is killed, and lists in ./left what is not the transport's own.
leftovers() {
  ! OMPI_MCA_odls_base_sigkill_timeout=0 run "$1" >/dev/null || fail "$1 survived"
  logged 'signal 9|Killed'
  {
    find /dev/shm "files/$1" -type f ! -name out ! -name '*_segment.*' ! -name 'ucx_*' \
      ! -name '*.locktest.*'
    ipcs -s | grep ^0x || true
  } >left
}
