#!/usr/bin/env bash
# usage: layer.sh SUITE. What only the PMPI layer does.
set -euo pipefail
# shellcheck source=c_tests/mpi_io/variant.sh
source "$(dirname "$0")/../mpi_io/variant.sh"
own=$LAYERS/$MPI
export MAPMOOR_LOG=1 OMPI_MCA_odls_base_sigkill_timeout=0

# A lone rank, which needs no launcher. usage: alone LAYER PROGRAM ARGUMENT...
alone() { mpi exec env "LD_PRELOAD=$1" "${@:2}"; }

case $1 in
  rules)
    MAPMOOR_WRITE_BEHIND=1 mpi run -n 2 "$own/linked" keep fix
    logged "$ACTIVE shared memory, with write-behind"
    mpi run -n 2 "${layer[@]}" "$own/cases" one_rank_cannot_meet
    logged 'error: .*bad MAPMOOR_LOG'
    ;;
  endings)
    for ending in ends_in_finalize ends_in_abort ends_in_abort_from_a_handler ends_in_exit; do
      status=0
      mpi run -n 2 "${layer[@]}" "$own/cases" $ending || status=$?
      [[ $ending != *finalize ]] || ((status == 0)) || fail "$ending gave $status"
      [[ $(<files/$ending/out) == $'record\nrecord' ]] || fail "$ending lost records"
    done
    ;;
  fortran)
    MAPMOOR_WRITE_BEHIND=1 alone "$PRELOAD" "$own/mixed"
    logged "$ACTIVE shared memory, with write-behind"
    ;;
  loading)
    ! readelf --dynamic "$PRELOAD" | grep -E 'NEEDED.*(mpi|gcc)' || fail "it loads too much"
    ! nm --dynamic --defined-only "$PRELOAD" | grep -vE ' P?MPI_' || fail "it exports too much"
    [[ $(LD_BIND_NOW=1 LD_PRELOAD=$PRELOAD env echo fine 2>&1) == fine ]] || fail "it harms echo"

    alone "$PRELOAD:$own/tool.so" "$own/cases" plain_use
    logged "$ACTIVE"
    logged 'the tool saw 1 writes'

    alone "$PRELOAD" "$PLUGIN_HOST" "$own/plugin.so" plain_use
    logged "$ACTIVE"
    alone "" "$PLUGIN_HOST" "$own/linked_plugin.so" plain_use
    logged 'all calls pass through: .*Fortran would miss the layer'
    not_logged "$ACTIVE"
    for other in "$LAYERS"/*/libmapmoor_mpi.so; do
      [[ $other != "$PRELOAD" ]] || continue
      alone "$other" "$own/cases" plain_use
      logged "built for $(<"${other%.so}.host"), and this is $(<"${PRELOAD%.so}.host")"
      not_logged "$ACTIVE"
    done
    ;;
  run)
    # An installation whose layer is the one for this MPI.
    drop_ins=installed/${MAPMOOR_DROP_IN_DIR#"$MAPMOOR_PREFIX"/}
    rm -rf installed && mkdir -p installed/bin "$drop_ins"
    cp "$MAPMOOR_PREFIX/bin/mapmoor" installed/bin
    cp -r "$MAPMOOR_DROP_IN_DIR/run" "$PRELOAD" "$drop_ins"
    command=("$PWD/installed/bin/mapmoor" run)
    # usage: switched PRELOAD PROGRAM ARGUMENT...
    switched() {
      MAPMOOR_WRITE_BEHIND=1 alone "$1" "${command[@]}" "${@:2}"
      logged "$ACTIVE shared memory, with write-behind"
    }

    MAPMOOR_WRITE_BEHIND=1 mpi run -n 2 "${command[@]}" "$own/bound" keep fix
    logged "$ACTIVE shared memory, with write-behind"
    switched "" "$own/mixed"
    switched "" "$own/profiled" plain_use
    switched "" "$PLUGIN_HOST" "$own/plugin.so" plain_use
    switched "" "$PLUGIN_HOST" "$own/linked_plugin.so" plain_use
    switched "$own/tool.so" "$own/cases" plain_use
    logged 'the tool saw 1 writes'
    # With a layer of the user's own, each file is still taken once.
    switched "$PRELOAD:$own/tool.so" "$own/cases" plain_use
    logged 'the tool saw 1 writes'
    (($(grep -c "$ACTIVE" log) == 1)) || fail "two layers took the file"
    ;;
  nodes)
    export MAPMOOR_WRITE_BEHIND=1 MODEL_SEEDS=3 TWO_NODES=1
    if [[ $MPI == mpich ]]; then
      # Its ranks never yield, so on a busy machine each round trip takes a time slice.
      skips+=(-every_record_gets_its_own_range) MODEL_SEEDS=1
      # shellcheck disable=SC2016 # Each rank's shell expands these.
      on_two_nodes() {
        mpi run -n 2 unshare --uts sh -c 'hostname "node-$PMI_RANK" && exec "$@"' sh "${layer[@]}" "$@"
      }
    else
      OMPI_MCA_osc=sm on_two_nodes "$own/cases" plain_use
      logged 'passes through: .* no window'
      not_logged "$ACTIVE"
      # Debian turns off the only component that has windows over TCP.
      [[ $MPI != openmpi4 ]] || export OMPI_MCA_osc=pt2pt
      MAPMOOR_LAUNCHER_ONLY=1 on_two_nodes "$own/cases" plain_use
      logged 'all calls pass through: .*other nodes'
      not_logged "$ACTIVE"
    fi
    on_two_nodes "$own/cases" keep
    logged "$ACTIVE a window; write-behind needs one node"
    on_two_nodes "$own/cases" ends_with_a_late_writer
    [[ $(<files/ends_with_a_late_writer/out) == abc ]] || fail "a file left open lost records"
    on_two_nodes "$cases" keep model seek_out_of_range "${skips[@]}"
    logged "$ACTIVE a window"
    ;;
  *) fail "there is no suite $1" ;;
esac
