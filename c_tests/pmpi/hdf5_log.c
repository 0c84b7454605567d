// usage: hdf5_log FILE RECORDS collective|independent
// Each rank appends rows of 64 bytes to one dataset, one call for each. Prints the milliseconds.
#include <hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) ((call) < 0 ? exit(1) : (void)0)

int main(int argc, char **argv) {
  enum { WIDTH = 16, GROWTH = 256 };
  int rank, ranks, row[WIDTH];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  hid_t access = H5Pcreate(H5P_FILE_ACCESS), layout = H5Pcreate(H5P_DATASET_CREATE);
  hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
  MUST(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
  MUST(H5Pset_chunk(layout, 2, (hsize_t[]){GROWTH, WIDTH}));
  MUST(H5Pset_obj_track_times(layout, 0));
  if (strcmp(argv[3], "collective") == 0) MUST(H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE));
  hid_t one = H5Screate_simple(2, (hsize_t[]){1, WIDTH}, NULL);
  hid_t space = H5Screate_simple(2, (hsize_t[]){0, WIDTH}, (hsize_t[]){H5S_UNLIMITED, WIDTH});

  double start = MPI_Wtime();
  hid_t file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, access);
  hid_t log = H5Dcreate2(file, "log", H5T_NATIVE_INT, space, H5P_DEFAULT, layout, H5P_DEFAULT);
  for (int i = 0, records = atoi(argv[2]); i < records; i++) {
    if (i % GROWTH == 0) {
      MUST(H5Dset_extent(log, (hsize_t[]){(hsize_t)(i + GROWTH) * ranks, WIDTH}));
      MUST(H5Sclose(space));
      space = H5Dget_space(log);
    }
    for (int j = 0; j < WIDTH; j++) row[j] = (i * ranks + rank) * WIDTH + j;
    hsize_t place[] = {(hsize_t)i * ranks + rank, 0};
    MUST(H5Sselect_hyperslab(space, H5S_SELECT_SET, place, NULL, (hsize_t[]){1, WIDTH}, NULL));
    MUST(H5Dwrite(log, H5T_NATIVE_INT, one, space, transfer, row));
  }
  MUST(H5Dclose(log));
  MUST(H5Fclose(file));
  if (rank == 0) printf("%g\n", 1e3 * (MPI_Wtime() - start));
  return MPI_Finalize();
}
