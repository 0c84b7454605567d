#include "pointer.h"

#include "ranks.h"

static int update(const struct file *file, MPI_Op operation, int64_t operand, int64_t *before) {
  return pmpi.Fetch_and_op(&operand, before, MPI_INT64_T, 0, 0, operation, file->window) ||
                 pmpi.Win_flush(0, file->window)
             ? MPI_ERR_IO
             : MPI_SUCCESS;
}

bool pointer_open_window(struct file *file) {
  // More than the word, since some MPIs misplace windows whose sizes are not multiples of 16.
  enum { SIZE = 64 };
  void *base;
  MPI_Win window;
  int error = pmpi.Win_allocate(SIZE, 1, MPI_INFO_NULL, file->comm, &base, &window);
  // Freeing is collective, so a window that only some ranks have must stay.
  if (ranks_worst(file, error != MPI_SUCCESS)) return false;
  file->window = window;
  pmpi.Win_set_errhandler(window, MPI_ERRORS_RETURN);
  error = pmpi.Win_lock_all(MPI_MODE_NOCHECK, window);
  // Every rank does it, which also shows that each can reach the word.
  if (!error) error = update(file, MPI_REPLACE, 0, &(int64_t){0});
  if (!ranks_worst(file, error != MPI_SUCCESS)) return true;
  pointer_close(file);
  return false;
}

int pointer_get(const struct file *file, int64_t *position) {
  if (!file->core) return update(file, MPI_NO_OP, 0, position);
  return error_class(mapmoor_sharedfp_position(file->core, (uint64_t *)position));
}

int pointer_set(struct file *file, int64_t position) {
  if (file->core) {
    mapmoor_status status =
        mapmoor_sharedfp_seek(file->core, position, MAPMOOR_SHAREDFP_SEEK_START);
    bool has_lost_records = status == MAPMOOR_ERROR_NO_SPACE || status == MAPMOOR_ERROR_IO;
    if (!has_lost_records) return error_class(status);
    // The seek itself has worked in every rank, so it must not fail in some. The records may even
    // be those of a quicker rank's next call, so a later call reports them.
    file_defer(file, status);
    return MPI_SUCCESS;
  }
  return ranks_worst(file, file->rank ? 0 : update(file, MPI_REPLACE, position, &(int64_t){0}));
}

static int take_from_window(const struct file *file, int64_t amount, int64_t *start) {
  int error = update(file, MPI_SUM, amount, start);
  if (error || (*start >= 0 && *start <= INT64_MAX - amount)) return error;
  update(file, MPI_SUM, -amount, start);
  return MPI_ERR_ARG;
}

// The last rank learns the total, and takes it for all.
static int take_in_order(const struct file *file, int64_t amount, int64_t *start) {
  int last = file->ranks - 1;
  int64_t end, first = -1;
  int error = pmpi.Scan(&amount, &end, 1, MPI_INT64_T, MPI_SUM, file->comm);
  if (file->rank == last && (error || take_from_window(file, end, &first))) first = -1;
  if (pmpi.Bcast(&first, 1, MPI_INT64_T, last, file->comm) || error || first < 0) return MPI_ERR_IO;
  *start = first + (end - amount);
  return MPI_SUCCESS;
}

int pointer_take(const struct file *file, bool is_ordered, int64_t amount, int64_t *start) {
  if (!file->core) return (is_ordered ? take_in_order : take_from_window)(file, amount, start);
  return error_class((is_ordered ? mapmoor_sharedfp_advance_ordered : mapmoor_sharedfp_advance)(
      file->core, amount, (uint64_t *)start));
}

int pointer_close(struct file *file) {
  if (file->window != MPI_WIN_NULL) {
    pmpi.Win_unlock_all(file->window);
    pmpi.Win_free(&file->window);
  }
  mapmoor_status status = mapmoor_sharedfp_close(file->core);
  file->core = NULL;
  return error_class(status);
}
