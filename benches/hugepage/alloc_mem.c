// usage: alloc_mem PAIRS. Prints the ns for a hinted MPI_Alloc_mem of 64 bytes and its free.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  long pairs = strtol(argv[1], NULL, 10);
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpool_hints", "page_size=2M");
  double start = 0;
  for (long i = -1; i < pairs; i++) {
    if (i == 0) start = MPI_Wtime();
    char *block = NULL;
    MPI_Alloc_mem(64, info, (void *)&block);
    *block = 1;
    MPI_Free_mem(block);
  }
  printf("%f\n", (MPI_Wtime() - start) * 1e9 / (double)pairs);
  MPI_Info_free(&info);
  MPI_Finalize();
  return 0;
}
