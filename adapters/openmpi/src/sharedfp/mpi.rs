//! The host's internal functions. Its public ones come from `mapmoor_mpi`.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use mapmoor::{Error, ErrorKind, Result};
use mapmoor_mpi::{Abi, Library};

use super::mirror::*;
use crate::host::{self, symbols};

type Move<T> = unsafe extern "C" fn(Handle, MPI_Offset, *mut c_void, c_int, usize, *mut T) -> c_int;

symbols! {
    pub struct Internals {
        mca_common_ompio_file_read_at: Move<mapmoor_mpi::Status>,
        mca_common_ompio_file_write_at: Move<mapmoor_mpi::Status>,
        mca_common_ompio_file_iread_at: Move<usize>,
        mca_common_ompio_file_get_size: unsafe extern "C" fn(Handle, *mut MPI_Offset) -> c_int,
        ompi_group_have_remote_peers: unsafe extern "C" fn(usize) -> bool,
        opal_info_get_bool: unsafe extern "C" fn(Info, *const c_char, *mut bool, *mut c_int) -> c_int,
        PMPI_Comm_group: unsafe extern "C" fn(Comm, *mut usize) -> c_int,
        PMPI_Group_free: unsafe extern "C" fn(*mut usize) -> c_int,
    }
}

/// All of them.
pub struct Mpi {
    pub library: &'static Library,
    pub internal: Internals,
}

impl Mpi {
    /// The first call must come with a file: until then the host may not have loaded its I/O library.
    #[inline]
    pub fn get() -> Result<&'static Self> {
        static MPI: OnceLock<Result<Mpi>> = OnceLock::new();
        MPI.get_or_init(|| Self::find().inspect(Self::pin)).as_ref().map_err(Clone::clone)
    }

    fn find() -> Result<Self> {
        // SAFETY: the component has checked that this is such an Open MPI.
        let library = unsafe { Library::load(Abi::OpenMpi, |name| host::symbol(name).ok()) };
        let lacking =
            || Error::new(ErrorKind::Unsupported, "this Open MPI lacks one of MPI's functions");
        Ok(Self { library: library.ok_or_else(lacking)?, internal: Internals::find()? })
    }

    /// Keeps the I/O library in place, which the host unloads between one MPI session and the next.
    fn pin(&self) {
        let mut library = MaybeUninit::uninit();
        // SAFETY: `dladdr` fills `library` if it succeeds, and NOLOAD runs no code.
        unsafe {
            if libc::dladdr(self.internal.mca_common_ompio_file_get_size as _, library.as_mut_ptr())
                != 0
            {
                libc::dlopen(library.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            }
        }
    }
}
