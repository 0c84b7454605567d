// What the layer keeps for each file that it has taken, and how it reports errors.
#ifndef FILE_H
#define FILE_H

#include <mapmoor.h>

#include "pmpi.h"

// The shared pointer counts bytes: it is `origin` + etypes * `etype_size`.
struct view {
  // The displacement if the view is plain, so that the pointer is an offset in the file. Else 0.
  int64_t origin;
  int64_t etype_size;  // In the file.
  bool is_plain;       // Without holes, and the same in all ranks.
  bool is_external32;
  // The etype has another size in the file than in memory. Hosts then misplace explicit offsets.
  bool is_resized;
  bool is_empty;
};

enum direction { NEITHER, READ, WRITE };

struct file {
  MPI_File handle;
  char *path;
  int mode;
  MPI_Comm comm;  // The layer's own. Its errors return.
  int rank, ranks;
  char name[MAPMOOR_UNIQUE_NAME_SIZE];  // The same in all ranks.

  // One of these holds the pointer.
  mapmoor_sharedfp *core;
  MPI_Win window;
  // The file that the core has open, or -1 if the host does all the I/O.
  int descriptor;

  struct view view;
  bool is_atomic;
  enum direction split;  // The split call that has begun.
  MPI_Count split_bytes;
  int late_error;  // Of a flush, until a call can report it. Atomic.
};

// Any threads may call these at once. `file_find` gives NULL for a file that passes through.
bool file_add(struct file *file);
struct file *file_find(MPI_File handle);
void file_remove(struct file *file);
void file_each(void (*visit)(struct file *));

// The MPI error class of a result of the core, which has logged its own message.
int error_class(mapmoor_status status);
// Gives `error`, after passing it to the file's error handler unless it is MPI_SUCCESS.
int file_raise(struct file *file, int error);

// Writes all pending records. A loss is deferred.
void file_flush(struct file *file);
// Prints the core's report of lost records, and keeps it for `file_take_late_error`.
void file_defer(struct file *file, mapmoor_status loss);
int file_take_late_error(struct file *file);

#endif  // FILE_H
