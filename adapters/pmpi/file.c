#include "file.h"

#include <pthread.h>
#include <search.h>
#include <signal.h>

#include "settings.h"

// A signal handler may call MPI_Abort, which reads the tree, at any moment. So readers share the
// lock, and a writer blocks signals.
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static void *files;
// Counts additions and removals, since the host uses a closed file's handle again.
static unsigned long changes = 1;
static __thread void (*visitor)(struct file *);

static int compare(const void *a, const void *b) {
  uintptr_t left = (uintptr_t)((const struct file *)a)->handle;
  uintptr_t right = (uintptr_t)((const struct file *)b)->handle;
  return (left > right) - (left < right);
}

static void begin_change(sigset_t *usual) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, usual);
  pthread_rwlock_wrlock(&lock);
}

static void end_change(const sigset_t *usual) {
  __atomic_fetch_add(&changes, 1, __ATOMIC_RELAXED);
  pthread_rwlock_unlock(&lock);
  pthread_sigmask(SIG_SETMASK, usual, NULL);
}

bool file_add(struct file *file) {
  sigset_t usual;
  begin_change(&usual);
  bool is_added = tsearch(file, &files, compare);
  end_change(&usual);
  return is_added;
}

void file_remove(struct file *file) {
  sigset_t usual;
  begin_change(&usual);
  tdelete(file, &files, compare);
  end_change(&usual);
}

struct file *file_find(MPI_File handle) {
  // A lock would be a good part of the cost of a small record.
  static __thread struct found {
    MPI_File handle;
    struct file *file;
    unsigned long changes;
  } last;
  if (last.handle != handle || last.changes != __atomic_load_n(&changes, __ATOMIC_RELAXED)) {
    pthread_rwlock_rdlock(&lock);
    struct file **node = tfind(&(struct file){.handle = handle}, &files, compare);
    last = (struct found){handle, node ? *node : NULL, changes};
    pthread_rwlock_unlock(&lock);
  }
  return last.file;
}

static void visit_node(const void *node, VISIT order, int depth) {
  (void)depth;
  if (order == leaf || order == postorder) visitor(*(struct file *const *)node);
}

void file_each(void (*visit)(struct file *)) {
  // A thread that was cancelled in here would keep the lock for ever.
  int cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  pthread_rwlock_rdlock(&lock);
  visitor = visit;
  twalk(files, visit_node);
  pthread_rwlock_unlock(&lock);
  pthread_setcancelstate(cancel_state, NULL);
}

int error_class(mapmoor_status status) {
  switch (status) {
    case MAPMOOR_OK:
      return MPI_SUCCESS;
    case MAPMOOR_ERROR_INVALID_ARGUMENT:
    case MAPMOOR_ERROR_OUT_OF_RANGE:
      return MPI_ERR_ARG;
    case MAPMOOR_ERROR_DENIED:
      return MPI_ERR_ACCESS;
    case MAPMOOR_ERROR_NO_SPACE:
      return MPI_ERR_NO_SPACE;
    case MAPMOOR_ERROR_NO_MEMORY:
      return MPI_ERR_NO_MEM;
    case MAPMOOR_ERROR_MISMATCH:
      return MPI_ERR_NOT_SAME;
    default:
      return MPI_ERR_IO;
  }
}

int file_raise(struct file *file, int error) {
  if (error == MPI_SUCCESS) return error;
  // The handler may end the job.
  file_each(file_flush);
  pmpi.File_call_errhandler(file->handle, error);
  return error;
}

void file_flush(struct file *file) {
  mapmoor_status status = file->core ? mapmoor_sharedfp_flush(file->core) : MAPMOOR_OK;
  // A wait that was given up has lost nothing yet: the core tries again at exit.
  if (status != MAPMOOR_OK && status != MAPMOOR_ERROR_CANCELLED) file_defer(file, status);
}

void file_defer(struct file *file, mapmoor_status loss) {
  // The program may never make a call that could report it.
  print_line(NULL, "error: %s", mapmoor_last_error());
  __atomic_store_n(&file->late_error, error_class(loss), __ATOMIC_RELAXED);
}

int file_take_late_error(struct file *file) {
  if (__atomic_load_n(&file->late_error, __ATOMIC_RELAXED) == MPI_SUCCESS) return MPI_SUCCESS;
  return __atomic_exchange_n(&file->late_error, MPI_SUCCESS, __ATOMIC_RELAXED);
}
