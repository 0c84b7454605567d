// usage: allocations MIB [untouched]. Each rank allocates in each way, and shows the pages.
#include <mpi.h>

#include "pages.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // Not whole pages, so that the ranks' parts share one.
  MPI_Aint size = (strtol(argv[1], NULL, 10) << 20) + 1000;
  size_t used = argc > 2 ? 1 : (size_t)size;
  char *block = NULL;
  MPI_Win window = MPI_WIN_NULL;

  MPI_Alloc_mem(size, MPI_INFO_NULL, (void *)&block);
  fill_and_show("alloc_mem", block, used);
  MPI_Free_mem(block);

  MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&block, &window);
  fill_and_show("window", block, used);
  MPI_Win_free(&window);

  // One rank allocates, and all use it.
  MPI_Win_allocate_shared(rank == 0 ? size : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&block,
                          &window);
  int unit = 0;
  MPI_Win_shared_query(window, 0, &size, &unit, (void *)&block);
  if (rank == 0) block[size - 1] = 1;
  MPI_Barrier(MPI_COMM_WORLD);
  if (block[size - 1] != 1) MPI_Abort(MPI_COMM_WORLD, 1);
  fill_and_show("shared", block, used);
  MPI_Win_free(&window);

  MPI_Finalize();
  return 0;
}
