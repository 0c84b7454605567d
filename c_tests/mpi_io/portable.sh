#!/usr/bin/env bash
# usage: portable.sh SUITE. These suites hold for every MPI, with the component or the PMPI layer.
set -euo pipefail
# shellcheck source=c_tests/mpi_io/variant.sh
source "$(dirname "$0")/variant.sh"

case $1 in
  keep | fix | model | load) run "$1" ;;
  all) run keep fix rules model ;;
  long_name)
    # In Open MPI 4.1 this component overruns a buffer when it is merely asked to bid.
    [[ $MPI != openmpi4 ]] || export OMPI_MCA_sharedfp=^lockedfile
    run long_file_name
    ;;
  hardship)
    MAPMOOR_LOG=1 run one_rank_has_no_ofd_locks
    logged 'a rank cannot make a pointer in shared memory'
    not_logged "$ACTIVE"
    run no_rank_has_memfd
    run one_rank_has_no_proc
    ;;
  guest) run standard_descriptors_stay_free cancelled_thread_finishes_its_write ;;
  singleton)
    MAPMOOR_LOG=1 mpi exec "${layer[@]}" "$cases" keep "${skips[@]}"
    logged "$ACTIVE"
    ;;
  fortran)
    run_fortran
    ;;
  kills)
    isolate "$@"
    for moment in while_opening at_any_moment at_any_moment; do
      export KILL_US=$((2000 + RANDOM % 3000))
      leftovers "killed_$moment"
      [[ ! -s left ]] || fail "killed_$moment, with KILL_US=$KILL_US, left $(<left)"
    done
    ;;
  mpi4py)
    "$here/../../scripts/need" mpi4py mpi4py-tests
    export PYTHONPATH=$MAPMOOR_DEPS/mpi4py PYTHONDONTWRITEBYTECODE=1
    LD_LIBRARY_PATH=$(dirname "$(ldd "$cases" | awk '/libmpi(ch)?\.so/ { print $3; exit }')")
    export LD_LIBRARY_PATH MPI4PY_MPIABI=${MPI%[45]}
    tests=(python3 "$MAPMOOR_DEPS/mpi4py-tests/test/main.py" --no-builddir -v test_io test_file)
    # Each rank reports how many tests ran and were skipped.
    verdict() { grep -oE 'Ran [0-9]+ tests|^(OK|FAILED).*' log | sort -u; }
    COMPONENT='' mpi run -n 2 "${tests[@]}" >/dev/null || true
    stock=$(verdict)
    MAPMOOR_LOG=1 mpi run -n 2 "${layer[@]}" "${tests[@]}" >/dev/null || fail "$(tail -50 log)"
    logged "$ACTIVE"
    echo "on stock: $stock"
    [[ $(verdict) == "$stock" ]] || fail "with mapmoor: $(verdict)"
    ;;
  *) fail "there is no suite $1" ;;
esac
