#!/usr/bin/env bash
# usage: component.sh SUITE. These suites are about Open MPI's choice of component, and its own.
set -euo pipefail
# shellcheck source=c_tests/mpi_io/variant.sh
source "$(dirname "$0")/variant.sh"

small=append_starts_at_the_end

case $1 in
  selection)
    mpi exec ompi_info --param sharedfp mapmoor --level 3
    logged 'MCA sharedfp: mapmoor'
    logged 'sharedfp_mapmoor_priority.*"50"'
    [[ $(nm --dynamic --defined-only --just-symbols "$COMPONENT") == mca_sharedfp_mapmoor_component ]]
    ! readelf --dynamic "$COMPONENT" | grep 'NEEDED.*libgcc' || fail "it loads libgcc_s"
    MAPMOOR_LOG=1 OMPI_MCA_sharedfp_mapmoor_priority=29 mpi exec "$cases" $small
    not_logged "$ACTIVE"
    MAPMOOR_LOG=1 MAPMOOR_WRITE_BEHIND=' On' OMPI_MCA_sharedfp=mapmoor mpi exec "$cases" $small
    logged "$ACTIVE.*write-behind needs libmapmoor_mpi.so"
    run one_rank_has_a_bad_setting
    logged 'bad MAPMOOR_LOG: "perhaps"'
    ;;
  mirrors)
    # Debian ships the internal headers, and conda-forge does not.
    OPENMPI_INCLUDE_DIRS=$("$here/../../scripts/mpi" "$MPI" cc --showme:incdirs) \
      "$here/../../scripts/abi" run openmpi
    ;;
  versions)
    for version in 4.1.2 6.0.0; do
      MAPMOOR_LOG=1 mpi exec env CLAIMED_VERSION=$version LD_PRELOAD="$OTHER_VERSION" "$cases" $small
      logged "mapmoor: sharedfp: .*\"$version\" is not known"
      not_logged "$ACTIVE"
    done
    ;;
  two_nodes)
    on_two_nodes env MAPMOOR_LOG=1 "$cases" $small
    logged 'left to Open MPI: its ranks are on several nodes'
    not_logged "$ACTIVE"
    ;;
  locks)
    # Algorithm 2 is what Open MPI chooses on NFS.
    OMPI_MCA_fs_ufs_lock_algorithm=2 run write_locks_the_file
    OMPI_MCA_fs_ufs_lock_algorithm=3 run write_locks_its_range
    # Open MPI 4.1 does nothing for atomic mode.
    [[ $MPI == openmpi4 ]] || OMPI_MCA_fs_ufs_lock_algorithm=1 run atomic_write_locks_its_range
    ;;
  leaks)
    RANKS=2 OMPI_MCA_sharedfp=mapmoor run opens_leak_nothing
    # The least that malloc hands out is 32 bytes.
    logged '^bytes kept for each open: (-.*|1?[0-9])$'
    ;;
  stock_fails)
    isolate "$@"
    COMPONENT=''
    faults=(same_base_name other_communicator call_of_2_gib seek_to_the_end_of_a_view)
    faults+=(seek_out_of_range)
    case $MPI in
      openmpi4) faults+=(refused_write write_cut_short) ;;
      openmpi5) faults+=(long_file_name) ;;
    esac
    RACE_ROUNDS=500 run "${faults[@]}" || true
    for fault in "${faults[@]}"; do logged "^$fault: failed"; done
    CASE_SECONDS=1 OMPI_MCA_odls_base_sigkill_timeout=0 run one_rank_lacks_descriptors || true
    logged '^one_rank_lacks_descriptors: hung'
    leftovers killed_while_opening
    grep sem.OMPIO left
    ;;
  *) fail "there is no suite $1" ;;
esac
