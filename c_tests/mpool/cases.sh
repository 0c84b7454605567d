#!/usr/bin/env bash
# usage: cases.sh CASE MPI PROBE COMPONENT
set -euo pipefail

scripts=$(dirname "$0")/../../scripts
case=$1 mpi=$2 probe=$3 component=$4

ours() { "$scripts/mpi" "$mpi" --component "$component" "$@"; }
stock() { "$scripts/mpi" "$mpi" "$@"; }
skip() { echo "skipped: $*" && exit 77; }

# expect PATTERN COMMAND...: the command succeeds, and its output, as one line, is the pattern.
expect() {
  local output
  output=$("${@:2}" | xargs)
  [[ $output =~ ^($1)$ ]] || { echo "${*:2}: got \"$output\", not \"$1\"" && exit 1; }
}

huge='(transparent|reserved)'
grep -qv '\[never\]' /sys/kernel/mm/transparent_hugepage/enabled || skip "no transparent huge pages"

case $case in
  hints)
    expect "$huge $huge $huge $huge small small small small" ours exec "$probe" pages \
      page_size=2M mpool=hugepage mpool=mapmoor 'MPool = hugepage, Page_Size = 2 MiB' \
      - mpool=other page_size=4M page_size=junk
    expect "2 2" ours exec "$probe" reuse mpool_{mapmoor,hugepage}_bytes_allocated
    ours exec ompi_info | grep 'MCA mpool: mapmoor'
    MAPMOOR_LOG=1 ours exec "$probe" pages page_size=junk 2>log
    grep '^mapmoor: mpool: active in Open MPI' log
    grep '^mapmoor: mpool: "junk" is not a size' log
    expect mca_mpool_mapmoor_component nm --dynamic --defined-only --just-symbols "$component"
    ;;
  settings)
    # With the stock component, and without it. Priority 29 bids 50, and 30 bids 51.
    for selection in "" mapmoor; do
      export OMPI_MCA_mpool=$selection
      OMPI_MCA_mpool_hugepage_priority=29 expect "small $huge" ours exec "$probe" pages \
        page_size=2M mpool=hugepage
      OMPI_MCA_mpool_hugepage_page_size=4M expect "small $huge" ours exec "$probe" pages \
        mpool=hugepage page_size=2M
    done
    OMPI_MCA_mpool_hugepage_priority=30 expect "$huge" ours exec "$probe" pages page_size=2M
    MAPMOOR_LOG=1 OMPI_MCA_mpool_mapmoor_page_size=16G ours exec "$probe" pages mpool=mapmoor 2>log
    grep 'no huge pages of 16 GiB' log
    ;;
  default_hints)
    expect "$huge $huge" ours run -n 2 --mca mpool_base_default_hints page_size=2M "$probe" pages -
    ;;
  threads)
    expect "done done" ours run -n 2 "$probe" threads
    ;;
  python)
    # As mpi4py does, this keeps libmpi's symbols out of the global scope.
    library=$(ldd "$probe" | awk '/libmpi\.so/ { print $3 }')
    MAPMOOR_LOG=1 ours exec python3 -c 'import ctypes, sys
mpi = ctypes.CDLL(sys.argv[1])
sys.exit(mpi.MPI_Init(None, None) or mpi.MPI_Finalize())' "$library" 2>log
    grep '^mapmoor: mpool: active' log
    ;;
  unknown_version)
    later=$(dirname "$probe")/liblater_version.so
    expect small ours exec env MAPMOOR_LOG=1 LD_PRELOAD="$later" "$probe" pages mpool=mapmoor 2>log
    grep 'Open MPI "6.0.0a1" is not known' log
    ;;
  against_stock)
    exec "$scripts/with-huge-pages" 16 -- unshare --mount "$0" with_a_mount "${@:2}"
    ;;
  with_a_mount)
    mount -t hugetlbfs -o pagesize=2M none /mnt
    expect "reserved reserved" ours exec "$probe" pages page_size=2M mpool=hugepage
    expect 2 ours exec "$probe" reuse mpool_mapmoor_bytes_allocated
    # A later release may mend these, so the stock results are shown and not required.
    echo "stock pages: $(stock exec "$probe" pages page_size=2M)"
    echo "stock MiB held: $(stock exec "$probe" reuse mpool_hugepage_bytes_allocated)"
    ;;
  *) exit 2 ;;
esac
