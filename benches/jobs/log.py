"""usage: log.py at RECORDS. What log.c does, through mpi4py."""

import sys

from mpi4py import MPI

world, record = MPI.COMM_WORLD, b"x" * 64
count = int(sys.argv[2]) // world.size
file = MPI.File.Open(world, "log.out", MPI.MODE_CREATE | MPI.MODE_WRONLY)
for index in range(world.rank * count, (world.rank + 1) * count):
    file.Write_at(index * 64, record)
file.Close()
