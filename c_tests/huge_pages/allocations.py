"""Each rank allocates 32 MiB in each of MPI's ways, and shows its pages with the given library."""

import ctypes
import sys

from mpi4py import MPI

SIZE = 32 << 20
show = ctypes.CDLL(sys.argv[1]).show
show.argtypes = [ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t]

show(b"alloc_mem", MPI.Alloc_mem(SIZE).address, SIZE)
for name, allocate in ((b"window", MPI.Win.Allocate), (b"shared", MPI.Win.Allocate_shared)):
    window = allocate(SIZE, comm=MPI.COMM_WORLD)
    show(name, window.tomemory().address, SIZE)
    window.Free()
