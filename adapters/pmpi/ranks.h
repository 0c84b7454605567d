// Agreement between the ranks of a file. All of these are collective.
#ifndef RANKS_H
#define RANKS_H

#include "file.h"

// The greatest of the ranks' error classes, which is MPI_SUCCESS only if all are.
int ranks_worst(const struct file *file, int error);

// Whether all ranks give these two numbers.
bool ranks_agree(const struct file *file, int64_t first, int64_t second);

// Opens the core under `name`, with the file if `path` is given. It succeeds in all ranks or none.
int ranks_meet(struct file *file, const char *path, const char *name, bool is_behind);

#endif  // RANKS_H
