"""An ordinary mpi4py program: each rank appends records to the file that the argument names."""

import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
file = MPI.File.Open(world, sys.argv[1], MPI.MODE_CREATE | MPI.MODE_WRONLY)
for step in range(1000):
    file.Write_shared(f"rank {world.rank} step {step}\n".encode())
file.Close()
