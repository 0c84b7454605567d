// The blocking, nonblocking and split forms of a transfer. Each does all its work at the start.
#include "layer.h"

static void set_status(MPI_Status *status, MPI_Count bytes) {
  if (status == MPI_STATUS_IGNORE || !status) return;
  // Both MPIs keep a count in bytes, so this answers for any datatype.
  pmpi.Status_set_elements_x(status, MPI_BYTE, bytes);
  pmpi.Status_set_cancelled(status, 0);
}

int layer_blocking(struct file *file, const struct transfer *transfer, MPI_Status *status) {
  MPI_Count bytes;
  int error = layer_transfer(file, transfer, &bytes);
  set_status(status, bytes);
  return error;
}

// A request's state is its number of bytes, in place of a pointer.
static int query_request(void *bytes, MPI_Status *status) {
  set_status(status, (MPI_Count)(uintptr_t)bytes);
  return MPI_SUCCESS;
}

static int free_request(void *bytes) {
  (void)bytes;
  return MPI_SUCCESS;
}

static int cancel_request(void *bytes, int is_complete) {
  (void)is_complete;
  return free_request(bytes);
}

int layer_nonblocking(struct file *file, const struct transfer *transfer, MPI_Request *request) {
  if (!request) return file_raise(file, MPI_ERR_REQUEST);
  *request = MPI_REQUEST_NULL;
  MPI_Count bytes;
  int error = layer_transfer(file, transfer, &bytes);
  if (error) return error;
  error = pmpi.Grequest_start(query_request, free_request, cancel_request, (void *)(uintptr_t)bytes,
                              request);
  return error ? error : pmpi.Grequest_complete(*request);
}

int layer_begin(struct file *file, const struct transfer *transfer) {
  if (file->split != NEITHER) return file_raise(file, MPI_ERR_IO);
  int error = layer_transfer(file, transfer, &file->split_bytes);
  if (!error) file->split = transfer->direction;
  return error;
}

int layer_end(struct file *file, enum direction direction, MPI_Status *status) {
  if (file->split != direction) return file_raise(file, MPI_ERR_IO);
  file->split = NEITHER;
  set_status(status, file->split_bytes);
  return MPI_SUCCESS;
}
