// An error handler throws, as those of C++ wrappers do: from the layer's errors, and the host's.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <functional>
#include <stdexcept>

static void raise_error(MPI_File *, int *, ...) { throw std::runtime_error("MPI"); }

int main() {
  MPI_Init(nullptr, nullptr);
  MPI_File file;
  MPI_Errhandler handler;
  MPI_File_create_errhandler(raise_error, &handler);
  MPI_File_open(MPI_COMM_SELF, "out", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_set_errhandler(file, handler);
  const std::function<void()> mistakes[] = {
      [&] { MPI_File_write_shared(file, "", -1, MPI_CHAR, MPI_STATUS_IGNORE); },
      [&] { MPI_File_write_at(file, 0, "", -1, MPI_CHAR, MPI_STATUS_IGNORE); },
      [&] { MPI_File_set_view(file, 0, MPI_DATATYPE_NULL, MPI_INT, "native", MPI_INFO_NULL); }};
  int caught = 0;
  for (const auto &mistake : mistakes) {
    try {
      mistake();
    } catch (const std::runtime_error &) {
      caught++;
    }
  }
  MPI_File_close(&file);
  MPI_Finalize();
  return caught != 3;
}
