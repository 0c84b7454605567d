// The MPI library of this process. The layer links none: it looks one up at the first MPI call.
#ifndef PMPI_H
#define PMPI_H

#include <mpi.h>
#include <stdbool.h>

// Picks the large-count form of a function, where there is one.
#if MPI_VERSION >= 4
#define LARGE(name) name##_c
typedef MPI_Count mpi_count;
#else
#define LARGE(name) name
typedef int mpi_count;
#endif

// clang-format off
#define PMPI_FUNCTIONS(X) \
  X(Abort) X(Allreduce) X(Barrier) X(Bcast) X(Comm_dup) X(Comm_free) X(Comm_rank) \
  X(Comm_set_errhandler) X(Comm_size) X(Comm_test_inter) X(Fetch_and_op) X(File_call_errhandler) \
  X(File_close) X(File_get_byte_offset) X(File_get_size) X(File_open) X(LARGE(File_read_at)) \
  X(File_seek_shared) X(File_set_atomicity) X(File_set_view) X(File_sync) X(LARGE(File_write_at)) X(Finalize) \
  X(Get_elements_x) X(Get_processor_name) X(Grequest_complete) X(Grequest_start) X(Info_get) \
  X(Iprobe) X(Isend) X(Pack) X(Pack_external) X(Recv) X(Request_free) X(Scan) \
  X(Status_set_cancelled) X(Status_set_elements_x) X(LARGE(Type_get_envelope)) \
  X(Type_get_extent_x) X(Type_get_true_extent_x) X(Type_size_x) X(Unpack_external) \
  X(Win_allocate) X(Win_flush) X(Win_free) X(Win_lock_all) X(Win_set_errhandler) X(Win_unlock_all)

#ifdef OPEN_MPI
// Its predefined handles are the addresses of these.
#define PMPI_OBJECTS(X) \
  X(ompi_mpi_byte) X(ompi_mpi_comm_null) X(ompi_mpi_datatype_null) X(ompi_mpi_errors_return) \
  X(ompi_mpi_file_null) X(ompi_mpi_info_null) X(ompi_mpi_int64_t) X(ompi_mpi_op_max) \
  X(ompi_mpi_op_no_op) X(ompi_mpi_op_replace) X(ompi_mpi_op_sum) X(ompi_mpi_win_null) \
  X(ompi_request_null)
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, object) ((type)pmpi.object)
#else
#define PMPI_OBJECTS(X)
#endif
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PROFILED(name) PMPI_##name
#define FUNCTION_FIELD(name) __typeof__(PROFILED(name)) *name;
#define OBJECT_FIELD(name) void *name;
// NOLINTEND(bugprone-macro-parentheses)

// Filled once `mpi_is_served` has said yes.
extern struct pmpi {
  PMPI_FUNCTIONS(FUNCTION_FIELD)
  PMPI_OBJECTS(OBJECT_FIELD)
} pmpi;

// Whether this is the MPI that the layer was built for, and all its callers come through the layer.
bool mpi_is_served(void);

#endif  // PMPI_H
