// The MPI calls that the layer carries out. Each has raised the error that it returns.
#ifndef LAYER_H
#define LAYER_H

#include "file.h"

// open.c
int layer_open(MPI_Comm comm, const char *path, int mode, MPI_Info info, MPI_File *handle);
int layer_close(struct file *file, MPI_File *handle);
// Leaves an open file to the host from now on, with its pointer where it is. Collective.
void layer_hand_back(struct file *file);

// view.c
int layer_set_view(struct file *file, MPI_Offset displacement, MPI_Datatype etype,
                   MPI_Datatype filetype, const char *representation, MPI_Info info);
int layer_seek(struct file *file, MPI_Offset offset, int whence);
int layer_position(struct file *file, MPI_Offset *offset);

// transfer.c
struct transfer {
  enum direction direction;
  bool is_ordered;
  void *buffer;
  MPI_Count count;
  MPI_Datatype type;
};
// Reads or writes at the shared pointer, and gives the bytes moved, as they are in memory.
int layer_transfer(struct file *file, const struct transfer *transfer, MPI_Count *bytes);

// forms.c
int layer_blocking(struct file *file, const struct transfer *transfer, MPI_Status *status);
int layer_nonblocking(struct file *file, const struct transfer *transfer, MPI_Request *request);
int layer_begin(struct file *file, const struct transfer *transfer);
int layer_end(struct file *file, enum direction direction, MPI_Status *status);

// flush.c
int layer_sync(struct file *file);
int layer_set_atomicity(struct file *file, int flag);
int layer_finalize(void);
int layer_abort(MPI_Comm comm, int code);

#endif  // LAYER_H
