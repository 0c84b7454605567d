// usage: log at|shared RECORDS
// The ranks write that many records of 64 B to "log.out": each in its own region, or at the shared
// pointer. Every byte of the file is 'x'.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  int rank;
  int ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int is_shared = strcmp(argv[1], "shared") == 0;
  const MPI_Offset count = strtol(argv[2], NULL, 10) / ranks;
  char record[64];
  memset(record, 'x', sizeof record);

  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "log.out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  for (MPI_Offset index = rank * count; index < (rank + 1) * count; index++) {
    if (is_shared) {
      MPI_File_write_shared(file, record, 64, MPI_BYTE, MPI_STATUS_IGNORE);
    } else {
      MPI_File_write_at(file, index * 64, record, 64, MPI_BYTE, MPI_STATUS_IGNORE);
    }
  }
  MPI_File_close(&file);
  return MPI_Finalize();
}
