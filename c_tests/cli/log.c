// `log FILE`: each rank appends a record through the shared pointer, from memory with a hint.
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv) {
  MPI_File file;
  MPI_Info hint;
  char *record;
  MPI_Init(&argc, &argv);
  MPI_Info_create(&hint);
  MPI_Info_set(hint, "mpool_hints", "page_size=2M");
  MPI_Alloc_mem(8, hint, &record);
  memcpy(record, "record\n", 8);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_shared(file, record, 7, MPI_CHAR, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Free_mem(record);
  return MPI_Finalize();
}
