#!/usr/bin/env bash
# usage: count_calls.sh RECORDS_PROGRAM LAYER
# Prints the messages and the system calls on files for each 1,000 records of 64 B, under Open MPI 4.1.
# Each figure is the difference between a run and one twice as long, so start-up does not count.
set -euo pipefail
program=$(realpath "$1") layer=$(realpath "$2") source=$(realpath "$(dirname "$0")/../..")
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT
# Every message goes over TCP, where it is one writev.
export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo MAPMOOR_FLUSH_INTERVAL=0
export OMPI_MCA_plm_rsh_agent=$source/c_tests/mpi_io/other_node.sh

# usage: count MODE WAY RANKS RECORDS_FOR_EACH
count() {
  local places=() preload=$layer
  [[ $1 == all ]] || places=(--host "node-a:$(($3 / 2)),node-b:$(($3 / 2))")
  [[ $1 != stock ]] || preload=''
  rm -f calls.*
  # shellcheck disable=SC2016 # Each rank's shell expands these.
  "$source/scripts/mpi" openmpi4 run -n "$3" "${places[@]}" sh -c 'exec strace -o "calls.$$" "$@"' sh \
    -cf --seccomp-bpf -e trace=writev,pwrite64,pwritev,pread64,fcntl,lseek \
    env "LD_PRELOAD=$preload" "MAPMOOR_WRITE_BEHIND=${1/stock/0}" \
    "$program" "$2" 64 $((64 * $3 * $4)) 1 >/dev/null
  awk '$NF == "writev" { sent += $4 } $NF == "total" { all += $4 } END { print sent + 0, all - sent }' calls.*
}

printf '| Write-behind | Call | %s |\n| --- | --- | --- | --- | --- |\n' '2 ranks | 8 ranks | 32 ranks'
for mode in stock 0 relaxed all; do
  records=$([[ $mode == stock || $mode == 0 ]] && echo 50 || echo 20000)
  for way in at shared ordered; do
    printf '| %s | %s |' $mode $way
    for ranks in 2 8 32; do
      read -r sent calls < <(count $mode $way $ranks "$records")
      read -r more_sent more_calls < <(count $mode $way $ranks $((2 * records)))
      awk -v n=$((ranks * records)) -v a=$((more_sent - sent)) -v b=$((more_calls - calls)) \
        'BEGIN { printf " %.4g, %.4g |", 1000 * a / n, 1000 * b / n }'
    done
    echo
  done
done
