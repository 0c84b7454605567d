// A profiling library that has the PMPI_ names too, and calls on to the next library that does.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static int shared, at;

int PMPI_File_write_shared(MPI_File file, const void *data, int count, MPI_Datatype type,
                           MPI_Status *status) {
  __typeof__(PMPI_File_write_shared) *next = dlsym(RTLD_NEXT, __func__);
  shared++;
  return next(file, data, count, type, status);
}

int PMPI_File_write_at(MPI_File file, MPI_Offset offset, const void *data, int count,
                       MPI_Datatype type, MPI_Status *status) {
  __typeof__(PMPI_File_write_at) *next = dlsym(RTLD_NEXT, __func__);
  at++;
  return next(file, offset, data, count, type, status);
}

__typeof__(MPI_File_write_shared) MPI_File_write_shared
    __attribute__((alias("PMPI_File_write_shared")));
__typeof__(MPI_File_write_at) MPI_File_write_at __attribute__((alias("PMPI_File_write_at")));

__attribute__((destructor)) static void print_counts(void) {
  if (shared) printf("the tool saw %d shared and %d at\n", shared, at);
}
