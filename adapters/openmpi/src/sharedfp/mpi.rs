//! The host's functions. Public ones are preferred: their layouts never change.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use mapmoor::Result;

use super::mirror::*;
use crate::host::symbols;

pub type Object = *mut c_void;
/// A user's buffer: to read into, and to write from.
pub type ReadBuffer = *mut c_void;
pub type WriteBuffer = *const c_void;
type Int = *mut c_int;

symbols! {
    pub struct Mpi {
        mca_common_ompio_file_read_at:
            unsafe extern "C" fn(Handle, MPI_Offset, ReadBuffer, c_int, Type, *mut Status) -> c_int,
        mca_common_ompio_file_write_at:
            unsafe extern "C" fn(Handle, MPI_Offset, WriteBuffer, c_int, Type, *mut Status) -> c_int,
        mca_common_ompio_file_iread_at:
            unsafe extern "C" fn(Handle, MPI_Offset, ReadBuffer, c_int, Type, *mut Request) -> c_int,
        mca_common_ompio_file_get_size: unsafe extern "C" fn(Handle, *mut MPI_Offset) -> c_int,
        ompi_group_have_remote_peers: unsafe extern "C" fn(Object) -> bool,
        opal_info_get_bool: unsafe extern "C" fn(Info, *const c_char, *mut bool, Int) -> c_int,
        opal_progress: unsafe extern "C" fn(),

        ompi_mpi_byte: Type,
        ompi_mpi_int64_t: Type,
        ompi_mpi_op_max: Object,
        ompi_mpi_op_sum: Object,

        PMPI_Allreduce: unsafe extern "C" fn(WriteBuffer, ReadBuffer, c_int, Type, Object, Comm) -> c_int,
        PMPI_Barrier: unsafe extern "C" fn(Comm) -> c_int,
        PMPI_Bcast: unsafe extern "C" fn(ReadBuffer, c_int, Type, c_int, Comm) -> c_int,
        PMPI_Comm_group: unsafe extern "C" fn(Comm, *mut Object) -> c_int,
        PMPI_Group_free: unsafe extern "C" fn(*mut Object) -> c_int,
        PMPI_Iprobe: unsafe extern "C" fn(c_int, c_int, Comm, Int, *mut Status) -> c_int,
        PMPI_Isend:
            unsafe extern "C" fn(WriteBuffer, c_int, Type, c_int, c_int, Comm, *mut Request) -> c_int,
        PMPI_Recv:
            unsafe extern "C" fn(ReadBuffer, c_int, Type, c_int, c_int, Comm, *mut Status) -> c_int,
        PMPI_Send: unsafe extern "C" fn(WriteBuffer, c_int, Type, c_int, c_int, Comm) -> c_int,
        PMPI_Request_free: unsafe extern "C" fn(*mut Request) -> c_int,
        PMPI_Grequest_start: unsafe extern "C" fn(
            unsafe extern "C" fn(Object, *mut Status) -> c_int,
            unsafe extern "C" fn(Object) -> c_int,
            unsafe extern "C" fn(Object, c_int) -> c_int,
            Object,
            *mut Request,
        ) -> c_int,
        PMPI_Grequest_complete: unsafe extern "C" fn(Request) -> c_int,
        PMPI_Pack: unsafe extern "C" fn(WriteBuffer, c_int, Type, ReadBuffer, c_int, Int, Comm) -> c_int,
        PMPI_Pack_external_size:
            unsafe extern "C" fn(*const c_char, c_int, Type, *mut isize) -> c_int,
        PMPI_Type_get_envelope: unsafe extern "C" fn(Type, Int, Int, Int, Int) -> c_int,
        PMPI_Type_get_extent: unsafe extern "C" fn(Type, *mut isize, *mut isize) -> c_int,
        PMPI_Type_size_x: unsafe extern "C" fn(Type, *mut MPI_Offset) -> c_int,
    }
}

// SAFETY: the pointers are constant handles, which only the host looks into.
unsafe impl Send for Mpi {}
// SAFETY: as above.
unsafe impl Sync for Mpi {}

impl Mpi {
    /// The first call must come with a file: until then the host may not have loaded its I/O library.
    #[inline]
    pub fn get() -> Result<&'static Self> {
        static MPI: OnceLock<Result<Mpi>> = OnceLock::new();
        MPI.get_or_init(|| Self::find().inspect(Self::pin)).as_ref().map_err(Clone::clone)
    }

    /// Keeps the I/O library in place, which the host unloads between one MPI session and the next.
    fn pin(&self) {
        let mut library = MaybeUninit::uninit();
        // SAFETY: `dladdr` fills `library` if it succeeds, and NOLOAD runs no code.
        unsafe {
            if libc::dladdr(self.mca_common_ompio_file_get_size as _, library.as_mut_ptr()) != 0 {
                libc::dlopen(library.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            }
        }
    }
}
