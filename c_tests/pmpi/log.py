"""Each rank writes through mpi4py at the shared pointer and at an offset, and reads the others'."""

from mpi4py import MPI

world = MPI.COMM_WORLD
file = MPI.File.Open(world, "out", MPI.MODE_CREATE | MPI.MODE_RDWR)
file.Write_ordered(bytes([world.rank]))
file.Write_at(world.size + world.rank, bytes([world.size + world.rank]))
world.Barrier()
seen = bytearray(2 * world.size)
file.Read_at(0, seen)
file.Close()
assert list(seen) == list(range(2 * world.size)), seen
