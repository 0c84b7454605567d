! Two files of one base name keep their own pointers in Fortran too.
program two_files
  implicit none
  ! Unlike a module, it serves any compiler.
  include 'mpif.h'
  integer :: a, b, rank, ranks, error, i, values(100)
  integer(MPI_OFFSET_KIND) :: offset

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL, error)
  call MPI_File_open(MPI_COMM_WORLD, 'a/out', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, a, error)
  call MPI_File_open(MPI_COMM_WORLD, 'b/out', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, b, error)

  values(1) = rank
  call MPI_File_write_shared(b, values, 1, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  call MPI_File_write_ordered(a, values, 1, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_File_get_position_shared(b, offset, error)
  if (offset /= 4*ranks) error stop 'the pointer of b/out is wrong'
  call MPI_File_read_at(a, 0_MPI_OFFSET_KIND, values, ranks, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  if (any(values(1:ranks) /= [(i, i=0, ranks - 1)])) error stop 'the records of a/out are wrong'

  call MPI_File_close(a, error)
  call MPI_File_close(b, error)
  call MPI_Finalize(error)
end program
