// usage: pnetcdf_log FILE RECORDS collective|independent
// Each rank adds 64 bytes to each record of a variable, one call for each. Prints the milliseconds.
#include <mpi.h>
#include <pnetcdf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) ((call) != NC_NOERR ? exit(1) : (void)0)

int main(int argc, char **argv) {
  enum { WIDTH = 16 };
  int rank, ranks, file, dimensions[2], log, row[WIDTH];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int is_collective = strcmp(argv[3], "collective") == 0;

  double start = MPI_Wtime();
  MUST(ncmpi_create(MPI_COMM_WORLD, argv[1], NC_CLOBBER, MPI_INFO_NULL, &file));
  MUST(ncmpi_def_dim(file, "time", NC_UNLIMITED, &dimensions[0]));
  MUST(ncmpi_def_dim(file, "place", (MPI_Offset)ranks * WIDTH, &dimensions[1]));
  MUST(ncmpi_def_var(file, "log", NC_INT, 2, dimensions, &log));
  MUST(ncmpi_enddef(file));
  if (!is_collective) MUST(ncmpi_begin_indep_data(file));
  for (int i = 0, records = atoi(argv[2]); i < records; i++) {
    for (int j = 0; j < WIDTH; j++) row[j] = (i * ranks + rank) * WIDTH + j;
    MPI_Offset place[] = {i, (MPI_Offset)rank * WIDTH}, size[] = {1, WIDTH};
    MUST(
        (is_collective ? ncmpi_put_vara_int_all : ncmpi_put_vara_int)(file, log, place, size, row));
  }
  MUST(ncmpi_close(file));
  if (rank == 0) printf("%g\n", 1e3 * (MPI_Wtime() - start));
  return MPI_Finalize();
}
