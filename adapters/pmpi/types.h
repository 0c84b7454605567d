// What the layer needs to know of a datatype.
#ifndef TYPES_H
#define TYPES_H

#include <stdint.h>

#include "pmpi.h"

struct layout {
  MPI_Count size;
  // Predefined and without padding: an array of it is its own bytes, in order.
  bool is_raw;
};

struct layout type_layout(MPI_Datatype type);

// Whether copies of it cover every byte from 0, in any order.
bool type_is_dense(MPI_Datatype type);

// The size of one item in external32, or -1. It reads the item at `buffer`.
int64_t type_external_size(MPI_Datatype type, const void *buffer);
// The same for an etype, of which there is no item to read.
int64_t etype_external_size(MPI_Datatype type);

#endif  // TYPES_H
