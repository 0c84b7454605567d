// usage: updates MIB UPDATES. Prints the ns for each random update of a table, with its allocation
// and first touch shared out. It knows nothing of mapmoor. With -DWINDOW, the table is a shared
// window, and each rank makes that many updates all over it.
#ifdef WINDOW
#include <mpi.h>
#endif

#include "sample.h"

static void update(volatile uint64_t *table, size_t size, long updates, uint64_t state) {
  size_t mask = size / sizeof *table - 1;
  for (long i = 0; i < updates; i++) table[next(&state) & mask] ^= (uint64_t)i;
}

int main(int argc, char **argv) {
  if (argc != 3) quit(2, "usage: updates MIB UPDATES");
  size_t size = strtoul(argv[1], NULL, 10) << 20;
  long updates = strtol(argv[2], NULL, 10);
  int rank = 0;
#ifdef WINDOW
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == 0) warm_up(size + size / 8);
  MPI_Barrier(MPI_COMM_WORLD);
  double start = now_ns();
  uint64_t *table = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Aint part = (MPI_Aint)size / ranks;
  MPI_Win_allocate_shared(part, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&table, &window);
  memset(table, 1, (size_t)part);
  MPI_Win_shared_query(window, 0, &part, &(int){0}, (void *)&table);
  MPI_Barrier(MPI_COMM_WORLD);
  update(table, size, updates, (uint64_t)rank + 1);
  MPI_Barrier(MPI_COMM_WORLD);
  double time = now_ns() - start;
  MPI_Win_free(&window);
  MPI_Finalize();
#else
  warm_up(size + size / 8);
  double start = now_ns();
  uint64_t *table = malloc(size);
  if (!table) quit(1, "malloc failed");
  memset(table, 1, size);
  update(table, size, updates, 1);
  double time = now_ns() - start;
  free(table);
#endif
  if (rank == 0) printf("%f\n", time / (double)updates);
  return 0;
}
