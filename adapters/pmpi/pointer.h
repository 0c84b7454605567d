// A file's shared pointer, in bytes: the core's on one node, or else a word in a window of rank 0.
// These give an MPI error class, and raise nothing.
#ifndef POINTER_H
#define POINTER_H

#include "file.h"

// Collective. It says whether all ranks have the window.
bool pointer_open_window(struct file *file);

int pointer_get(const struct file *file, int64_t *position);
// Collective, with the same position in every rank, once all have finished their earlier calls.
int pointer_set(struct file *file, int64_t position);

// Takes the next `amount` bytes. If `is_ordered` it is collective, and goes in rank order.
int pointer_take(const struct file *file, bool is_ordered, int64_t amount, int64_t *start);

// Collective. It reports any records that were lost.
int pointer_close(struct file *file);

#endif  // POINTER_H
