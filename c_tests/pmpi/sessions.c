// Two sessions of MPI, one after the other, each of which writes "out" in order.
#include <mpi.h>

int main(void) {
  int failures = 0;
  for (int i = 0; i < 2; i++) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_File file;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    failures |= MPI_File_open(comm, "out", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_APPEND,
                              MPI_INFO_NULL, &file);
    failures |= MPI_File_write_ordered(file, &"ab"[i], 1, MPI_BYTE, MPI_STATUS_IGNORE);
    failures |= MPI_File_close(&file);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
  }
  return failures != 0;
}
