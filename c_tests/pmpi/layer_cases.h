// What this folder's cases share. They fill the lists of the harness in mpi_io.
#ifndef LAYER_CASES_H
#define LAYER_CASES_H

#include "harness.h"

// Creates a file with this value for the hint mapmoor_write_behind, and gives the error class.
int open_hinted(const char *path, const char *hint, MPI_File *file);
MPI_File create_behind(const char *path);
// The value of that hint that is in force, or "".
const char *hint_of(MPI_File file);

#endif  // LAYER_CASES_H
