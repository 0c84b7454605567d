#include "types.h"

static bool is_predefined(MPI_Datatype type) {
  host_count ignored;
  int combiner = MPI_UNDEFINED;
#if MPI_VERSION >= 4
  host.Type_get_envelope_c(type, &ignored, &ignored, &ignored, &ignored, &combiner);
#else
  host.Type_get_envelope(type, &ignored, &ignored, &ignored, &combiner);
#endif
  return combiner == MPI_COMBINER_NAMED;
}

bool type_is_dense(MPI_Datatype type) {
  MPI_Count size, start, extent, true_start, true_extent;
  host.Type_size_x(type, &size);
  host.Type_get_extent_x(type, &start, &extent);
  host.Type_get_true_extent_x(type, &true_start, &true_extent);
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
  host.Type_size_x(type, &layout.size);
  if (layout.is_raw) last = (struct known){type, layout};
  return layout;
}

MPI_Count type_size_in_file(MPI_Datatype type, bool is_external32) {
  if (!is_external32) return type_layout(type).size;
#if MPI_VERSION >= 4
  MPI_Count size = 0;
#else
  MPI_Aint size = 0;
#endif
  host.LARGE(Pack_external_size)("external32", 1, type, &size);
  return size;
}
