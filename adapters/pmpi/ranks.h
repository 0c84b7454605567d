// Agreement between the ranks of a file. All but the last of these are collective.
#ifndef RANKS_H
#define RANKS_H

#include "file.h"

// The greatest of the ranks' error classes, which is MPI_SUCCESS only if all are.
int ranks_worst(const struct file *file, int error);

// Whether all ranks give these two numbers.
bool ranks_agree(const struct file *file, int64_t first, int64_t second);

// Opens the core under `name`, with the file if `path` is given. All ranks get it, or all get NULL.
mapmoor_sharedfp *ranks_meet(struct file *file, const char *path, const char *name, bool is_behind);

// Says that MPI is over, or about to abort. From now on a wait for another rank makes no MPI call,
// and ends after LAST_WAIT_SECONDS, since that rank may be stopped.
enum { LAST_WAIT_SECONDS = 5 };
void ranks_stop_using_mpi(void);

#endif  // RANKS_H
