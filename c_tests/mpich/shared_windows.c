// shared_windows MIB ROUNDS: each rank fills its part of a window, and checks its neighbour's.
// With no end of rounds, each rank first prints its pid.
#include <mpi.h>
#include <unistd.h>

#include "check.h"

static int rank, ranks;

static void share(MPI_Aint size, char mark) {
  char *own, *next;
  MPI_Win window;
  int unit;
  MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
  MPI_Win_fence(0, window);
  memset(own, mark + rank, size);
  MPI_Win_fence(0, window);
  MPI_Win_shared_query(window, (rank + 1) % ranks, &size, &unit, &next);
  CHECK(next[0] == (char)(mark + (rank + 1) % ranks) && next[size - 1] == next[0]);
  MPI_Win_free(&window);
}

// MPICH tries to give this kind one address in all ranks, and prints whether it could.
static void allocate(bool is_told) {
  long *own, value = rank + 1, addresses[2];
  MPI_Win window;
  MPI_Win_allocate(1 << 16, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&value, 1, MPI_LONG, (rank + 1) % ranks, 0, 1, MPI_LONG, window);
  MPI_Win_fence(0, window);
  CHECK_EQ(*own, (rank + ranks - 1) % ranks + 1);
  addresses[0] = (long)(intptr_t)own;
  addresses[1] = -addresses[0];
  MPI_Allreduce(MPI_IN_PLACE, addresses, 2, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  if (is_told) printf("symmetric: %d\n", addresses[0] == -addresses[1]);
  MPI_Win_free(&window);
}

int main(int argc, char **argv) {
  CHECK_EQ(argc, 3);
  const long mib = strtol(argv[1], NULL, 10), rounds = strtol(argv[2], NULL, 10);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rounds < 0) {
    printf("%d\n", (int)getpid());
    fflush(stdout);
  }
  for (long round = 0; round != rounds; round++) {
    share(mib << 20, (char)(round % 64));
    allocate(rank == 0 && round == rounds - 1);
  }
  MPI_Finalize();
  return 0;
}
