#include "ranks.h"

#include "settings.h"

// The tag by which a rank says that it cannot come to the meeting.
enum { ALARM = 1 };

int ranks_worst(const struct file *file, int error) {
  int64_t own = error, worst;
  return host.Allreduce(&own, &worst, 1, MPI_INT64_T, MPI_MAX, file->comm) ? MPI_ERR_OTHER
                                                                           : (int)worst;
}

bool ranks_agree(const struct file *file, int64_t first, int64_t second) {
  // The greatest complement is that of the least number.
  int64_t own[] = {first, ~first, second, ~second}, most[4];
  return host.Allreduce(own, most, 4, MPI_INT64_T, MPI_MAX, file->comm) == MPI_SUCCESS &&
         most[0] == ~most[1] && most[2] == ~most[3];
}

// The core calls this while it waits. A probe also moves the program's own messages along.
static int32_t progress(void *context) {
  const struct file *file = context;
  int has_alarm = 0;
  host.Iprobe(MPI_ANY_SOURCE, ALARM, file->comm, &has_alarm, MPI_STATUS_IGNORE);
  return has_alarm;
}

// Ends the others' wait if this rank has failed, and says whether any has. No message is left over.
static bool settle_alarms(const struct file *file, bool has_failed) {
  for (int rank = 0; has_failed && rank < file->ranks; rank++) {
    MPI_Request request;
    if (host.Isend(NULL, 0, MPI_BYTE, rank, ALARM, file->comm, &request) == MPI_SUCCESS) {
      host.Request_free(&request);
    }
  }
  int64_t own = has_failed, alarms = 0;
  host.Allreduce(&own, &alarms, 1, MPI_INT64_T, MPI_SUM, file->comm);
  for (int64_t i = 0; i < alarms; i++) {
    host.Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, ALARM, file->comm, MPI_STATUS_IGNORE);
  }
  return alarms > 0;
}

int ranks_meet(struct file *file, const char *path, const char *name, bool is_behind) {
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
  mapmoor_status status =
      path ? mapmoor_sharedfp_open(path, name, file->rank, file->ranks, &options, &file->core)
           : mapmoor_sharedfp_open_pointer(name, file->rank, file->ranks, &options, &file->core);
  int error = error_class(status);
  // Without the pointer the open fails, and no error class can say why.
  if (error && !path && status != MAPMOOR_ERROR_CANCELLED) {
    print_line(file->path, "error: %s", mapmoor_last_error());
  }
  if (!settle_alarms(file, error)) return MPI_SUCCESS;
  // If this rank got through, one that failed has left the group, so this does not wait.
  mapmoor_sharedfp_close(file->core);
  file->core = NULL;
  return ranks_worst(file, error);
}
