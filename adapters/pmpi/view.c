// The view, and the shared pointer's place in it.
#include <strings.h>

#include "layer.h"
#include "pointer.h"
#include "ranks.h"
#include "types.h"

static int get_index(const struct file *file, int64_t *index) {
  int64_t position = 0;
  int error = pointer_get(file, &position);
  *index = (position - file->view.origin) / file->view.etype_size;
  return error;
}

// Where an etype of the view starts in the file.
static int64_t byte_offset(const struct file *file, int64_t index) {
  const struct view *view = &file->view;
  MPI_Offset offset = INT64_MAX;
  if (view->is_plain) return view->origin + index * view->etype_size;
  if (!view->is_empty) pmpi.File_get_byte_offset(file->handle, index, &offset);
  return offset;
}

// The first etype that starts after the last byte of the file.
static int get_end(const struct file *file, int64_t *index) {
  MPI_Offset size;
  if (pmpi.File_get_size(file->handle, &size) != MPI_SUCCESS) return MPI_ERR_IO;
  int64_t low = 0, high = 0;
  while (high < size && byte_offset(file, high) < size) high = 2 * high + 1;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if (byte_offset(file, middle) < size) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  *index = low;
  return MPI_SUCCESS;
}

static int find_target(const struct file *file, int64_t offset, int whence, int64_t *position) {
  const struct view *view = &file->view;
  int64_t index = 0;
  int error = whence == MPI_SEEK_SET   ? MPI_SUCCESS
              : whence == MPI_SEEK_CUR ? get_index(file, &index)
              : whence == MPI_SEEK_END ? get_end(file, &index)
                                       : MPI_ERR_ARG;
  if (error) return error;
  if (__builtin_add_overflow(index, offset, &index) || index < 0 ||
      index > (INT64_MAX - view->origin) / view->etype_size) {
    return MPI_ERR_ARG;
  }
  *position = view->origin + index * view->etype_size;
  return MPI_SUCCESS;
}

int layer_seek(struct file *file, MPI_Offset offset, int whence) {
  file_flush(file);
  // This also waits for every rank's earlier calls.
  if (!ranks_agree(file, offset, whence)) return file_raise(file, MPI_ERR_NOT_SAME);
  struct {
    int64_t error, position;
  } target = {0};
  if (file->rank == 0) target.error = find_target(file, offset, whence, &target.position);
  if (pmpi.Bcast(&target, 2, MPI_INT64_T, 0, file->comm)) target.error = MPI_ERR_OTHER;
  return file_raise(file, target.error ? (int)target.error : pointer_set(file, target.position));
}

int layer_position(struct file *file, MPI_Offset *offset) {
  if (!offset) return file_raise(file, MPI_ERR_ARG);
  int64_t index;
  int error = get_index(file, &index);
  if (!error) *offset = index;
  return file_raise(file, error);
}

int layer_set_view(struct file *file, MPI_Offset displacement, MPI_Datatype etype,
                   MPI_Datatype filetype, const char *representation, MPI_Info info) {
  file_flush(file);
  if (displacement == MPI_DISPLACEMENT_CURRENT && (file->mode & MPI_MODE_SEQUENTIAL)) {
    int64_t index;
    pmpi.Barrier(file->comm);
    int error = ranks_worst(file, get_index(file, &index));
    if (error) return file_raise(file, error);
    displacement = byte_offset(file, index);
  }
  int error = pmpi.File_set_view(file->handle, displacement, etype, filetype, representation, info);

  struct view view = file->view;
  if (!error) {
    view.is_external32 = strcasecmp(representation, "external32") == 0;
    view.etype_size = view.is_external32 ? etype_external_size(etype) : type_layout(etype).size;
    view.is_empty = view.etype_size <= 0 || type_layout(filetype).size == 0;
    if (view.is_empty) view.etype_size = 1;
    view.is_resized = view.etype_size != type_layout(etype).size;
    view.is_plain = type_is_dense(filetype) && (!view.is_resized || file->descriptor >= 0) &&
                    (view.is_external32 || strcasecmp(representation, "native") == 0);
  }
  // Ranks may have different views, as long as they leave the shared pointer alone.
  if (!ranks_agree(file, error != MPI_SUCCESS, view.is_plain ? displacement : -1)) {
    view.is_plain = false;
  } else if (error) {
    return error;
  }
  view.origin = view.is_plain ? displacement : 0;
  file->view = view;
  int own_error = pointer_set(file, view.origin);
  return error ? error : file_raise(file, own_error);
}
