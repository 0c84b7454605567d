#!/usr/bin/env bash
# usage: layer.sh SUITE. What only the PMPI layer does.
set -euo pipefail
# shellcheck source=c_tests/mpi_io/variant.sh
source "$(dirname "$0")/../mpi_io/variant.sh"
own=$LAYERS/$MPI
export MAPMOOR_LOG=1 OMPI_MCA_odls_base_sigkill_timeout=0

# A lone rank, which needs no launcher. usage: alone LAYER PROGRAM ARGUMENT...
alone() { mpi exec env "LD_PRELOAD=$1" "${@:2}"; }

# usage: survives ENDING LAUNCHER...   The job dies, and its log is whole.
survives() {
  ! CASE_SECONDS=30 "${@:2}" "$own/cases" "$1" || fail "$1 did not end the job"
  not_logged hung
  [[ $(<"files/$1/out") == oossaa ]] || fail "$1 left \"$(<"files/$1/out")\""
}
on_one_node() { mpi run -n 2 "${layer[@]}" "$@"; }
# So that a slow machine's timer does not flush what a case expects to be waiting.
untimed() { MAPMOOR_FLUSH_INTERVAL=0 "$@"; }

case $MPI in
  openmpi*) abi="Open MPI" ;;
  *-abi) abi=MPI-5 ;;
  *) abi=MPICH ;;
esac
scripts=$here/../../scripts

case $1 in
  abi)
    cargo run --quiet --locked --manifest-path "$scripts/../Cargo.toml" --package mapmoor-mpi \
      --example header_checks "$abi" >checks.c
    "$scripts/mpi" "$MPI" cc checks.c -o checks
    ./checks
    # The doctor comes to the same answer.
    # shellcheck disable=SC2016 # The inner shell expands these.
    "$scripts/mpi" "$MPI" exec sh -c 'PATH=$1:$PATH "$2" doctor || true' sh \
      "$MAPMOOR_DEPS/${MPI%-abi}/bin" "$MAPMOOR_PREFIX/bin/mapmoor" | tee log
    logged "/.*: served, with the ABI of $abi"
    [[ $MPI != intel-mpi ]] || logged 'libmpi_abi.*: not served'
    ;;
  rules)
    MAPMOOR_WRITE_BEHIND=1 on_one_node "$own/cases" rules fix
    logged "$ACTIVE shared memory, with write-behind"
    on_one_node "$own/cases" one_rank_cannot_meet
    logged 'error: .*bad MAPMOOR_LOG'
    ;;
  modes)
    export MAPMOOR_WRITE_BEHIND=all MAPMOOR_LOG=0
    untimed on_one_node "$own/cases" modes rules hints_in_force_are_reported \
      fatal_handler_looks_unchanged
    [[ $MPI == openmpi* ]] || on_one_node "$own/cases" errors_return_as_on_stock
    untimed mpi run -n 4 "${layer[@]}" "$own/cases" a_write_that_waits_for_room_still_wins
    run keep fix
    for RANKS in 1 2 3 4; do
      # MPICH's ranks never yield, so with more of them than cores each step takes a time slice.
      [[ $MPI == openmpi* ]] || ((RANKS < 3)) || MODEL_SEEDS=1
      MODEL_SEED=${RANKS}000 run model
    done
    ;;
  survival)
    MAPMOOR_FAST=1 survives ends_in_a_kill_once_the_log_is_there on_one_node
    MAPMOOR_WRITE_BEHIND=1 MAPMOOR_FLUSH_INTERVAL=' 50 ms' \
      survives ends_in_a_kill_once_the_log_is_there on_one_node
    MAPMOOR_WRITE_BEHIND=all untimed survives ends_in_a_fatal_error on_one_node
    for mode in 1 all; do
      MAPMOOR_WRITE_BEHIND=$mode untimed survives ends_in_abort_after_an_ordered_write on_one_node
    done
    ! MAPMOOR_WRITE_BEHIND=all MAPMOOR_FLUSH_INTERVAL=soon on_one_node "$own/cases" plain_use ||
      fail "a bad interval was taken"
    logged 'bad MAPMOOR_FLUSH_INTERVAL: "soon"'
    ;;
  languages)
    export MAPMOOR_WRITE_BEHIND=all PYTHONPATH=$MAPMOOR_DEPS/mpi4py PYTHONDONTWRITEBYTECODE=1
    # The wheel has no Fortran, and MPICH none for the standard ABI. Of the others, not all have
    # an mpi_f08 module for this compiler.
    [[ $MPI == openmpi-wheel || $MPI == mpich5-abi ]] || run_fortran
    if [[ $MPI == openmpi[45] || $MPI == mpich ]]; then
      "$scripts/mpi" "$MPI" cc -c "$here/../pmpi/mixed.c"
      "$scripts/mpi" "$MPI" fortran "$here/../pmpi/mixed.f90" mixed.o -o mixed
      alone "$PRELOAD" "$PWD/mixed"
      logged "$ACTIVE shared memory, with write-behind"
      alone "" "$MAPMOOR_PREFIX/bin/mapmoor" run "$PWD/mixed"
      logged "$ACTIVE shared memory, with write-behind"
    fi
    # mpi4py's wheel has a module for each of the other two ABIs.
    [[ $abi != MPI-5 ]] || exit 0
    mkdir -p names
    library=$(ldd "$own/cases" | awk '/libmpi(ch)?\.so/ { print $3; exit }')
    ln -sf "$library" names/libmpi.so.12
    MPI4PY_LIBMPI=$library LD_LIBRARY_PATH=$(dirname "$library"):$PWD/names \
      mpi run -n 2 "$MAPMOOR_PREFIX/bin/mapmoor" run python3 "$here/../pmpi/log.py"
    logged "$ACTIVE shared memory, with write-behind"
    ;;
  stock)
    for mode in 0 all; do
      export MAPMOOR_WRITE_BEHIND=$mode MAPMOOR_LOG=0
      on_one_node "$own/cases" writes_on_nfs_are_locked unreadable_buffer_goes_to_the_host
      [[ $MPI != mpich ]] || alone "$PRELOAD" "$own/cases" as_many_files_as_stock
      [[ $MPI != openmpi5 ]] ||
        mpi run -n 4 "${layer[@]}" "$own/cases" collective_writes_keep_the_holes
      alone "$PRELOAD" "$own/throwing"
      MAPMOOR_FLUSH_INTERVAL=10ms alone "$PRELOAD" "$own/cases" a_flush_passes_a_write_that_is_under_way
    done
    ;;
  libraries)
    for library in hdf5 pnetcdf; do
      read -ra flags < <(pkg-config --cflags --libs "${library/hdf5/hdf5-openmpi}")
      "$scripts/mpi" "$MPI" cc "$here/../pmpi/${library}_log.c" -o $library "${flags[@]}"
      for way in collective independent; do
        mpi run -n 3 "$PWD/$library" "$PWD/stock.$library" 600 $way
        mpi run -n 3 "$MAPMOOR_PREFIX/bin/mapmoor" run --fast "$PWD/$library" "$PWD/ours.$library" 600 $way
        logged 'with write-behind "all"'
        if [[ $library == hdf5 ]]; then h5diff {stock,ours}.hdf5; else cdfdiff {stock,ours}.pnetcdf; fi
        cmp {stock,ours}.$library
      done
    done
    ;;
  endings)
    for ending in ends_in_finalize ends_in_abort ends_in_abort_from_a_handler ends_in_exit; do
      status=0
      mpi run -n 2 "${layer[@]}" "$own/cases" $ending || status=$?
      [[ $ending != *finalize ]] || ((status == 0)) || fail "$ending gave $status"
      [[ $(<files/$ending/out) == $'record\nrecord' ]] || fail "$ending lost records"
    done
    ;;
  loading)
    ! readelf --dynamic "$PRELOAD" | grep -E 'NEEDED.*(mpi|gcc)' || fail "it loads too much"
    ! nm --dynamic --defined-only "$PRELOAD" | grep -vE ' (P?MPI_|ompi_mpi_abort)' ||
      fail "it exports too much"
    [[ $(LD_BIND_NOW=1 LD_PRELOAD=$PRELOAD env echo fine 2>&1) == fine ]] || fail "it harms echo"

    alone "$PRELOAD:$own/tool.so" "$own/cases" plain_use
    logged "$ACTIVE"
    logged 'the tool saw 1 writes'

    # A tool with the PMPI_ names too sees each call once, whichever comes first.
    alone "$own/whole_tool.so:$PRELOAD" "$own/cases" plain_use
    logged "$ACTIVE"
    logged 'the tool saw 1 shared and 1 at'
    alone "$PRELOAD:$own/whole_tool.so" "$own/cases" plain_use
    logged 'all calls pass through: a tool'
    logged 'the tool saw 1 shared and 1 at'

    MAPMOOR_WRITE_BEHIND=1 mpi run -n 2 "$own/linked" plain_use
    logged "$ACTIVE shared memory, with write-behind"
    alone "$PRELOAD" "$PLUGIN_HOST" "$own/plugin.so" plain_use
    logged "$ACTIVE"
    alone "" "$PLUGIN_HOST" "$own/linked_plugin.so" plain_use
    logged 'all calls pass through: .*Fortran would miss the layer'
    not_logged "$ACTIVE"
    ;;
  run)
    command=("$MAPMOOR_PREFIX/bin/mapmoor" run)
    # usage: switched PRELOAD PROGRAM ARGUMENT...
    switched() {
      MAPMOOR_WRITE_BEHIND=1 alone "$1" "${command[@]}" "${@:2}"
      logged "$ACTIVE shared memory, with write-behind"
    }

    MAPMOOR_WRITE_BEHIND=1 mpi run -n 2 "${command[@]}" "$own/bound" rules fix
    logged "$ACTIVE shared memory, with write-behind"
    switched "" "$own/profiled" plain_use
    switched "" "$PLUGIN_HOST" "$own/plugin.so" plain_use
    switched "" "$PLUGIN_HOST" "$own/linked_plugin.so" plain_use
    switched "$own/tool.so" "$own/cases" plain_use
    logged 'the tool saw 1 writes'
    switched "$own/whole_tool.so" "$own/cases" plain_use
    logged 'the tool saw 1 shared and 1 at'
    # With a layer of the user's own, each file is still taken once.
    switched "$PRELOAD:$own/tool.so" "$own/cases" plain_use
    logged 'the tool saw 1 writes'
    (($(grep -c "$ACTIVE" log) == 1)) || fail "two layers took the file"
    ;;
  nodes)
    export MAPMOOR_WRITE_BEHIND=all MODEL_SEEDS=3 TWO_NODES=1
    # shellcheck disable=SC2016 # Each rank's shell expands these.
    under_two_names() {
      mpi run -n 2 unshare --uts sh -c 'hostname "node-$$" && exec "$@"' sh "${layer[@]}" "$@"
    }
    if [[ $MPI == mpich ]]; then
      on_two_nodes() { under_two_names "$@"; }
      MAPMOOR_LOG=0 on_two_nodes "$own/cases" as_many_files_as_stock
    else
      MAPMOOR_LAUNCHER_ONLY=1 on_two_nodes "$own/cases" plain_use
      logged 'all calls pass through: .*other nodes'
      not_logged "$ACTIVE"
    fi
    no_lock_file() { [[ -z $(find files -name '.mapmoor*') ]] || fail "a lock file is left"; }
    on_two_nodes "$own/cases" rules write_needs_no_other_rank hints_in_force_are_reported
    logged "$ACTIVE a lock file; write-behind needs one node"
    no_lock_file
    if [[ $MPI == openmpi5 ]]; then
      # Over TCP, Open MPI itself may hang in a second session.
      under_two_names "$own/sessions"
      logged "$ACTIVE a lock file"
      [[ $(<files/out) == aabb ]] || fail "two sessions left \"$(<files/out)\""
    fi
    FAR_RANKS=3 on_two_nodes "$cases" keep model seek_out_of_range call_of_2_gib refused_write "${skips[@]}"

    export MAPMOOR_WRITE_BEHIND=relaxed
    untimed on_two_nodes "$own/cases" modes
    logged "$ACTIVE a lock file, with write-behind"
    no_lock_file
    FAR_RANKS=3 MODEL_SYNC=1 on_two_nodes "$cases" model ordered_records_of_mixed_sizes
    MAPMOOR_FLUSH_INTERVAL=2ms on_two_nodes "$own/cases" mixed_records_are_written_once
    survives ends_in_a_kill_once_the_log_is_there on_two_nodes
    survives ends_in_abort_after_an_ordered_write on_two_nodes
    on_two_nodes "$own/cases" ends_with_a_late_writer
    [[ $(<files/ends_with_a_late_writer/out) == abc ]] || fail "a file left open lost records"

    # Where no lock file can be made. Debian turns off the only component that has windows over TCP.
    export MAPMOOR_WRITE_BEHIND=0
    if [[ $MPI != mpich ]]; then
      OMPI_MCA_osc=sm on_two_nodes "$own/cases" reads_in_a_closed_folder >/dev/null || true
      logged 'passes through: .* no window'
    fi
    [[ $MPI != openmpi4 ]] || export OMPI_MCA_osc=pt2pt
    on_two_nodes "$own/cases" reads_in_a_closed_folder
    logged "$ACTIVE a window"
    # Open MPI hangs in its own open.
    [[ $MPI != mpich ]] || on_two_nodes "$own/cases" one_file_by_two_names_has_one_pointer
    ;;
  *) fail "there is no suite $1" ;;
esac
