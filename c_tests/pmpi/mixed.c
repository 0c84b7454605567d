#include <mpi.h>

void write_from_c(int file, int number) {
  MPI_File_write_shared(MPI_File_f2c(file), &number, 1, MPI_INT, MPI_STATUS_IGNORE);
}
