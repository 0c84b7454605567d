! Fortran opens a file, and writes it in turns with C, through both of its bindings.
program mixed
  use mpi_f08
  implicit none
  interface
    subroutine write_from_c(file, number) bind(c)
      use iso_c_binding
      integer(c_int), value :: file, number
    end subroutine
  end interface
  type(MPI_File) :: file
  integer :: i, values(30)

  call MPI_Init()
  call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL)
  call MPI_File_open(MPI_COMM_SELF, 'out', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
  do i = 1, size(values), 3
    call MPI_File_write_shared(file, i, 1, MPI_INTEGER, MPI_STATUS_IGNORE)
    call write_from_c(file%MPI_VAL, i + 1)
    call write_from_old_fortran(file%MPI_VAL, i + 2)
  end do
  values = 0
  call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, values, size(values), MPI_INTEGER, MPI_STATUS_IGNORE)
  if (any(values /= [(i, i=1, size(values))])) error stop 'the records are wrong'
  call MPI_File_close(file)
  call MPI_Finalize()
end program

subroutine write_from_old_fortran(file, number)
  use mpi
  implicit none
  integer :: file, number, error
  call MPI_File_write_shared(file, number, 1, MPI_INTEGER, MPI_STATUS_IGNORE, error)
end subroutine
