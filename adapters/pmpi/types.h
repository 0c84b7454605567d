// What the layer needs to know of a datatype.
#ifndef TYPES_H
#define TYPES_H

#include "host.h"

struct layout {
  MPI_Count size;
  // Predefined and without padding: an array of it is its own bytes, in order.
  bool is_raw;
};

struct layout type_layout(MPI_Datatype type);

// Whether copies of it cover every byte from 0, in any order.
bool type_is_dense(MPI_Datatype type);

MPI_Count type_size_in_file(MPI_Datatype type, bool is_external32);

#endif  // TYPES_H
