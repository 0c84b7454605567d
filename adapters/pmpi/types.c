#include "types.h"

#include <stdlib.h>

static bool is_predefined(MPI_Datatype type) {
  mpi_count ignored;
  int combiner = MPI_UNDEFINED;
#if MPI_VERSION >= 4
  pmpi.Type_get_envelope_c(type, &ignored, &ignored, &ignored, &ignored, &combiner);
#else
  pmpi.Type_get_envelope(type, &ignored, &ignored, &ignored, &combiner);
#endif
  return combiner == MPI_COMBINER_NAMED;
}

bool type_is_dense(MPI_Datatype type) {
  MPI_Count size, start, extent, true_start, true_extent;
  pmpi.Type_size_x(type, &size);
  pmpi.Type_get_extent_x(type, &start, &extent);
  pmpi.Type_get_true_extent_x(type, &true_start, &true_extent);
  return size > 0 && start == 0 && true_start == 0 && extent == size && true_extent == size;
}

struct layout type_layout(MPI_Datatype type) {
  // Only a predefined type can be remembered: another's handle may come to mean something else.
  static __thread struct known {
    MPI_Datatype type;
    struct layout layout;
  } last;
  if (last.type == type && last.layout.is_raw) return last.layout;
  struct layout layout = {.is_raw = is_predefined(type) && type_is_dense(type)};
  pmpi.Type_size_x(type, &layout.size);
  if (layout.is_raw) last = (struct known){type, layout};
  return layout;
}

// By converting an item, since Open MPI's MPI_Pack_external_size gives the size in memory.
int64_t type_external_size(MPI_Datatype type, const void *buffer) {
  // No predefined type more than doubles.
  MPI_Aint room = 2 * (MPI_Aint)type_layout(type).size + 1, size = 0;
  void *packed = malloc(room);
  bool is_done = packed && !pmpi.Pack_external("external32", buffer, 1, type, packed, room, &size);
  free(packed);
  return is_done ? size : -1;
}

int64_t etype_external_size(MPI_Datatype type) {
  MPI_Count start, extent;
  pmpi.Type_get_true_extent_x(type, &start, &extent);
  char *blank = calloc(extent + 1, 1);
  int64_t size = blank ? type_external_size(type, blank - start) : -1;
  free(blank);
  return size;
}
