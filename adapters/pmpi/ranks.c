#include "ranks.h"

#include <time.h>

#include "settings.h"

// The tag by which a rank says that it cannot open the core, so that the others stop waiting.
enum { GIVE_UP = 1 };

int ranks_worst(const struct file *file, int error) {
  int64_t own = error, worst;
  return pmpi.Allreduce(&own, &worst, 1, MPI_INT64_T, MPI_MAX, file->comm) ? MPI_ERR_OTHER
                                                                           : (int)worst;
}

bool ranks_agree(const struct file *file, int64_t first, int64_t second) {
  // The greatest complement is that of the least number.
  int64_t own[] = {first, ~first, second, ~second}, most[4];
  return pmpi.Allreduce(own, most, 4, MPI_INT64_T, MPI_MAX, file->comm) == MPI_SUCCESS &&
         most[0] == ~most[1] && most[2] == ~most[3];
}

static time_t seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec;
}

// When waits end, or 0 while MPI is in use. Atomic.
static time_t deadline;

void ranks_stop_using_mpi(void) {
  __atomic_store_n(&deadline, seconds_now() + LAST_WAIT_SECONDS, __ATOMIC_RELAXED);
}

// The core calls this while it waits. A probe also moves the program's own messages along.
static int32_t progress(void *context) {
  time_t end = __atomic_load_n(&deadline, __ATOMIC_RELAXED);
  if (end) return seconds_now() >= end;
  const struct file *file = context;
  int must_give_up = 0;
  pmpi.Iprobe(MPI_ANY_SOURCE, GIVE_UP, file->comm, &must_give_up, MPI_STATUS_IGNORE);
  return must_give_up;
}

// Ends the others' wait if this rank has failed, and says whether any has. No message is left over.
static bool exchange_failures(const struct file *file, bool has_failed) {
  for (int rank = 0; has_failed && rank < file->ranks; rank++) {
    MPI_Request request;
    if (pmpi.Isend(NULL, 0, MPI_BYTE, rank, GIVE_UP, file->comm, &request) == MPI_SUCCESS) {
      pmpi.Request_free(&request);
    }
  }
  int64_t own = has_failed, failures = 0;
  pmpi.Allreduce(&own, &failures, 1, MPI_INT64_T, MPI_SUM, file->comm);
  for (int64_t i = 0; i < failures; i++) {
    pmpi.Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, GIVE_UP, file->comm, MPI_STATUS_IGNORE);
  }
  return failures > 0;
}

mapmoor_sharedfp *ranks_meet(struct file *file, const char *path, const char *name,
                             bool is_behind) {
  mapmoor_sharedfp_options options = {.struct_size = sizeof options,
                                      .write_behind = is_behind ? MAPMOOR_ON : MAPMOOR_OFF,
                                      .timeout_ms = MAPMOOR_FOREVER,
                                      .progress = progress,
                                      .progress_context = file};
  if (path) {
    options.flags = MAPMOOR_SHAREDFP_MUST_EXIST |
                    (file->mode & MPI_MODE_RDONLY ? MAPMOOR_SHAREDFP_READ_ONLY : 0) |
                    (file->mode & MPI_MODE_WRONLY ? MAPMOOR_SHAREDFP_WRITE_ONLY : 0);
  }
  mapmoor_sharedfp *core = NULL;
  mapmoor_status status =
      path ? mapmoor_sharedfp_open(path, name, file->rank, file->ranks, &options, &core)
           : mapmoor_sharedfp_open_pointer(name, file->rank, file->ranks, &options, &core);
  if (!exchange_failures(file, status != MAPMOOR_OK)) return core;
  mapmoor_sharedfp_leave(core);
  return NULL;
}
