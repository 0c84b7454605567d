// The calls that must put pending records in the file, and have more to do besides.
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "layer.h"
#include "ranks.h"

int layer_sync(struct file *file) {
  file_flush(file);
  // The host may skip its own fsync, having seen no write. EINVAL is from a device that has none.
  bool is_synced = file->descriptor < 0 || (file->mode & MPI_MODE_RDONLY) ||
                   fsync(file->descriptor) == 0 || errno == EINVAL;
  int error = pmpi.File_sync(file->handle);
  int own_error = file_take_late_error(file);
  own_error = file_raise(file, own_error || is_synced ? own_error : MPI_ERR_IO);
  return own_error ? own_error : error;
}

int layer_set_atomicity(struct file *file, int flag) {
  file_flush(file);
  int error = pmpi.File_set_atomicity(file->handle, flag);
  if (!error) file->is_atomic = flag;
  return error;
}

static int last_error;

static void flush_for_good(struct file *file) {
  file_flush(file);
  int error = file_take_late_error(file);
  if (error) last_error = error;
}

static struct file *first_with_window;

static void keep_if_first(struct file *file) {
  if (file->window == MPI_WIN_NULL) return;
  if (!first_with_window || strcmp(file->name, first_with_window->name) < 0) {
    first_with_window = file;
  }
}

// MPICH cannot finalize with a window open. Handing a file back is collective, so all ranks go in
// the order of the files' names.
static void hand_back_windows(void) {
  for (;;) {
    first_with_window = NULL;
    file_each(keep_if_first);
    if (!first_with_window) return;
    layer_hand_back(first_with_window);
  }
}

int layer_finalize(void) {
  hand_back_windows();
  // Before, since the job may be ended once any rank is through; and after, since the program's
  // callbacks may write meanwhile.
  file_each(file_flush);
  int error = pmpi.Finalize();
  ranks_stop_using_mpi();
  file_each(flush_for_good);
  return error ? error : last_error;
}

static void *flush_all(void *unused) {
  file_each(file_flush);
  return unused;
}

int layer_abort(MPI_Comm comm, int code) {
  ranks_stop_using_mpi();
  // In a thread, and not for ever: a signal handler may have called this in the middle of a write.
  pthread_t thread;
  if (pthread_create(&thread, NULL, flush_all, NULL) == 0) {
    struct timespec limit = {.tv_sec = time(NULL) + LAST_WAIT_SECONDS + 1};
    pthread_timedjoin_np(thread, NULL, &limit);
  } else {
    flush_all(NULL);
  }
  return pmpi.Abort(comm, code);
}
