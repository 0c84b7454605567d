// Reading and writing at the shared pointer. The core does it where the bytes in memory are those
// of one range of the file. Otherwise the layer takes the range, and the host does the I/O.
#include <limits.h>
#include <stdlib.h>

#include "layer.h"
#include "pointer.h"
#include "types.h"

// Larger records gain nothing from write-behind, so they are not worth a copy.
enum { MAX_PACKED = 64 << 10 };

// Checks the arguments, and gives the record's size in memory and in the file.
static int measure(const struct file *file, const struct transfer *transfer, bool *is_raw,
                   MPI_Count *bytes, int64_t *amount) {
  if (transfer->direction == WRITE && (file->mode & MPI_MODE_RDONLY)) return MPI_ERR_READ_ONLY;
  if (transfer->direction == READ && (file->mode & MPI_MODE_WRONLY)) return MPI_ERR_ACCESS;
  if (!transfer->type || transfer->type == MPI_DATATYPE_NULL) return MPI_ERR_TYPE;
  struct layout layout = type_layout(transfer->type);
  *is_raw = layout.is_raw;
  if (transfer->count < 0 || __builtin_mul_overflow(transfer->count, layout.size, bytes)) {
    return MPI_ERR_COUNT;
  }
  if (layout.is_raw && *bytes > 0 && !transfer->buffer) return MPI_ERR_BUFFER;
  // Packing nothing is how to ask whether a type is committed.
  char none;
  if (!layout.is_raw && pmpi.Pack(&none, 0, transfer->type, &none, 1, &(int){0}, file->comm)) {
    return MPI_ERR_TYPE;
  }
  *amount = *bytes;
  if (file->view.is_external32 && *bytes > 0) {
    int64_t size = type_external_size(transfer->type, transfer->buffer);
    if (size < 0) return MPI_ERR_CONVERSION;
    if (__builtin_mul_overflow(transfer->count, size, amount)) return MPI_ERR_COUNT;
  }
  int64_t unit = file->view.etype_size;
  return unit == 1 || *amount % unit == 0 ? MPI_SUCCESS : MPI_ERR_TYPE;
}

// Takes part in an ordered call with nothing, so that the other ranks do not wait for ever.
static int refuse(struct file *file, const struct transfer *transfer, int error) {
  if (transfer->is_ordered) pointer_take(file, true, 0, &(int64_t){0});
  return file_raise(file, error);
}

static int core_write(struct file *file, bool is_ordered, const void *data, MPI_Count size) {
  mapmoor_status status = is_ordered ? mapmoor_sharedfp_write_ordered(file->core, data, size)
                                     : mapmoor_sharedfp_write(file->core, data, size);
  int error = status ? error_class(status) : file_take_late_error(file);
  return error ? file_raise(file, error) : MPI_SUCCESS;
}

static int core_write_packed(struct file *file, const struct transfer *transfer, int size) {
  char small[1024];
  char *data = size <= (int)sizeof small ? small : malloc(size);
  if (!data) return refuse(file, transfer, MPI_ERR_NO_MEM);
  int end = 0;
  int error = pmpi.Pack(transfer->buffer, (int)transfer->count, transfer->type, data, size, &end,
                        file->comm);
  error =
      error ? refuse(file, transfer, error) : core_write(file, transfer->is_ordered, data, size);
  if (data != small) free(data);
  return error;
}

static int core_read(struct file *file, const struct transfer *transfer, MPI_Count *bytes) {
  uint64_t count = 0;
  mapmoor_status status =
      (transfer->is_ordered ? mapmoor_sharedfp_read_ordered : mapmoor_sharedfp_read)(
          file->core, transfer->buffer, *bytes, &count);
  *bytes = (MPI_Count)count;
  return file_raise(file, error_class(status));
}

static int through_host(struct file *file, const struct transfer *transfer, int64_t amount,
                        MPI_Count *bytes) {
  int64_t start;
  int error = pointer_take(file, transfer->is_ordered, amount, &start);
  if (error || amount == 0) return file_raise(file, error);
  MPI_Offset index = (start - file->view.origin) / file->view.etype_size;
  mpi_count count = (mpi_count)transfer->count;
  MPI_Status status = {0};
  if (transfer->direction == READ) {
    file_flush(file);
    error = pmpi.LARGE(File_read_at)(file->handle, index, transfer->buffer, count, transfer->type,
                                     &status);
  } else {
    error = pmpi.LARGE(File_write_at)(file->handle, index, transfer->buffer, count, transfer->type,
                                      &status);
  }
  if (error) return error;
  // Hosts count the bytes in the file.
  MPI_Count moved = 0;
  pmpi.Get_elements_x(&status, MPI_BYTE, &moved);
  if (moved >= amount) return MPI_SUCCESS;
  *bytes = amount == *bytes ? moved : moved / (amount / count) * (*bytes / count);
  // Open MPI 4 calls a refused write a success, and only its count tells.
  return file_raise(file, transfer->direction == WRITE ? MPI_ERR_IO : MPI_SUCCESS);
}

static int route(struct file *file, const struct transfer *transfer, bool is_raw, int64_t amount,
                 MPI_Count *bytes) {
  if (file->descriptor >= 0 && file->view.is_plain && amount > 0 &&
      (!file->is_atomic || file->view.is_resized)) {
    if (transfer->direction == READ) {
      if (is_raw) return core_read(file, transfer, bytes);
    } else if (is_raw) {
      return core_write(file, transfer->is_ordered, transfer->buffer, amount);
    } else if (amount <= MAX_PACKED && transfer->buffer) {  // MPICH cannot pack from MPI_BOTTOM.
      return core_write_packed(file, transfer, (int)amount);
    }
  }
  return through_host(file, transfer, amount, bytes);
}

// The layer converts external32 itself, since MPICH would write as many bytes as there are in
// memory.
static int route_converted(struct file *file, const struct transfer *transfer, int64_t amount,
                           MPI_Count *bytes) {
  if (amount > INT_MAX) return refuse(file, transfer, MPI_ERR_COUNT);
  struct transfer raw = {transfer->direction, transfer->is_ordered, malloc(amount), amount,
                         MPI_BYTE};
  if (!raw.buffer) return refuse(file, transfer, MPI_ERR_NO_MEM);
  int count = (int)transfer->count, error;
  MPI_Count moved = amount;
  MPI_Aint end = 0;
  if (transfer->direction == WRITE) {
    error = pmpi.Pack_external("external32", transfer->buffer, count, transfer->type, raw.buffer,
                               (MPI_Aint)amount, &end);
    error = error ? refuse(file, transfer, error) : route(file, &raw, true, amount, &moved);
    if (file->is_atomic) file_flush(file);
  } else {
    error = route(file, &raw, true, amount, &moved);
    int items = error ? 0 : (int)(moved / (amount / count));
    *bytes = items * (*bytes / count);
    if (items > 0) {
      error = file_raise(file, pmpi.Unpack_external("external32", raw.buffer, (MPI_Aint)moved, &end,
                                                    transfer->buffer, items, transfer->type));
    }
  }
  free(raw.buffer);
  return error;
}

int layer_transfer(struct file *file, const struct transfer *transfer, MPI_Count *bytes) {
  const struct view *view = &file->view;
  bool is_raw;
  int64_t amount;
  int error = measure(file, transfer, &is_raw, bytes, &amount);
  if (error) {
    refuse(file, transfer, error);
  } else if (view->is_external32 && amount > 0 && (view->is_plain || !view->is_resized)) {
    error = route_converted(file, transfer, amount, bytes);
  } else {
    error = route(file, transfer, is_raw, amount, bytes);
  }
  if (error) *bytes = 0;
  return error;
}
