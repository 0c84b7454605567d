// A profiling library, as a program might link one.
#include <mpi.h>
#include <stdio.h>

static int writes;

int MPI_File_write_shared(MPI_File file, const void *data, int count, MPI_Datatype type,
                          MPI_Status *status) {
  writes++;
  return PMPI_File_write_shared(file, data, count, type, status);
}

int MPI_Finalize(void) {
  printf("the tool saw %d writes\n", writes);
  return PMPI_Finalize();
}
