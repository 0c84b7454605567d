! Each rank allocates 32 MiB in each of Fortran's and MPI's ways, and shows its pages.
program allocations
  use, intrinsic :: iso_c_binding
  implicit none
  include 'mpif.h'
  interface
    subroutine show(name, block, size) bind(c)
      import
      character(kind=c_char) :: name(*)
      integer(c_intptr_t), value :: block, size
    end subroutine
  end interface
  integer(MPI_ADDRESS_KIND) :: block, size = 32 * 1024 * 1024
  integer :: window, status
  character, allocatable, target :: array(:)

  call MPI_Init(status)
  allocate (array(size))
  call show('allocate'//c_null_char, transfer(c_loc(array), block), size)
  deallocate (array)
  call MPI_Alloc_mem(size, MPI_INFO_NULL, block, status)
  call show('alloc_mem'//c_null_char, block, size)
  call MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, block, window, status)
  call show('window'//c_null_char, block, size)
  call MPI_Win_free(window, status)
  call MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, block, window, status)
  call show('shared'//c_null_char, block, size)
  call MPI_Win_free(window, status)
  call MPI_Finalize(status)
end program
