//! The host's open file, and what we keep in it.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::CStr;
use std::{ptr, slice};

use mapmoor::Result;
use mapmoor::sharedfp::SharedFile;

use super::code::{Code, Outcome, check};
use super::mirror::*;
use super::mpi::Mpi;
use super::ranks::Ranks;
use super::spares::Pointer;
use super::view::View;

/// What `f_sharedfp_data` points to, from the selection of this component until the close.
pub struct State {
    /// The file system's own table.
    pub fs: *mut mca_fs_base_module_t,
    /// Whether the host reads and writes with plain system calls on `fd`.
    pub is_posix: bool,
    pub pointer: Option<Pointer>,
    /// The bytes that a split call moved, between its two halves.
    pub split: Cell<Option<usize>>,
}

/// A file, for the length of one callback.
#[derive(Clone, Copy)]
pub struct File {
    fh: Handle,
    pub mpi: &'static Mpi,
}

impl File {
    /// # Safety
    /// `fh` is live, and no other thread uses it, for as long as the result is used.
    #[inline]
    pub unsafe fn new(fh: Handle) -> Result<Self> {
        Ok(Self { fh, mpi: Mpi::get()? })
    }

    #[inline]
    pub fn handle(&self) -> Handle {
        self.fh
    }

    /// The host's fields. It changes them in its own calls, so do not keep this across one.
    #[inline]
    pub fn fields(&self) -> &ompio_file_t {
        // SAFETY: see `new`.
        unsafe { &*self.fh }
    }

    pub fn name(&self) -> Cow<'_, str> {
        // SAFETY: the host keeps the name until the file is closed.
        unsafe { CStr::from_ptr(self.fields().f_filename) }.to_string_lossy()
    }

    pub fn ranks(&self) -> Ranks {
        let &ompio_file_t { f_comm, f_rank, f_size, .. } = self.fields();
        // SAFETY: the communicator is the file's own duplicate, and lives as long as it.
        unsafe { Ranks::new(self.mpi, f_comm, f_rank as u32, f_size as u32) }
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        let fields = self.fields();
        let blocks = match fields.f_iov_count {
            0 => &[],
            // SAFETY: the host keeps that many blocks until the view changes.
            count => unsafe { slice::from_raw_parts(fields.f_decoded_iov, count as usize) },
        };
        View {
            displacement: fields.f_disp as u64,
            blocks,
            extent: fields.f_view_extent as u64,
            etype_size: fields.f_etype_size.max(1) as u64,
        }
    }

    /// The position at which the view passes the end of the file.
    pub fn end(&self) -> Outcome<u64> {
        let mut size = 0;
        // SAFETY: the file is open.
        check(unsafe { (self.mpi.mca_common_ompio_file_get_size)(self.fh, &mut size) })?;
        Ok(self.view().bytes_before(size as u64))
    }

    #[inline]
    pub fn state(&self) -> Outcome<&State> {
        // SAFETY: only `attach` sets this, and it stays until `detach`.
        unsafe { self.fields().f_sharedfp_data.cast::<State>().as_ref() }.ok_or(Code(MPI_ERR_OTHER))
    }

    #[inline]
    pub fn pointer(&self) -> Outcome<&SharedFile> {
        self.state()?.pointer.as_ref().map(|pointer| &pointer.shared).ok_or(Code(MPI_ERR_OTHER))
    }

    /// # Safety
    /// The host has chosen the file's other components, and nothing borrows its fields.
    pub unsafe fn attach(self, pointer: Option<Pointer>) {
        // SAFETY: as above, and see `new`.
        unsafe {
            let fbtl = CStr::from_ptr((*(*self.fh).f_fbtl_component).mca_component_name.as_ptr());
            let state = State {
                fs: (*self.fh).f_fs,
                is_posix: fbtl == c"posix",
                pointer,
                split: Cell::new(None),
            };
            (*self.fh).f_sharedfp_data = Box::into_raw(Box::new(state)).cast();
        }
    }

    /// # Safety
    /// Nothing borrows the state, through this copy of the file or another.
    pub unsafe fn detach(self) -> Option<State> {
        // SAFETY: as above. The field is NULL, or the box that `attach` made.
        unsafe {
            let state = (&raw mut (*self.fh).f_sharedfp_data).replace(ptr::null_mut());
            (!state.is_null()).then(|| *Box::from_raw(state.cast()))
        }
    }

    /// # Safety
    /// The table serves every call that the host makes through it, and nothing borrows the fields.
    pub unsafe fn set_fs(self, table: *const mca_fs_base_module_t) {
        // SAFETY: as above, and see `new`.
        unsafe { (*self.fh).f_fs = table.cast_mut() }
    }

    /// Begins or ends a split call, and gives what the one in progress moved. A file has one at a
    /// time, the host's own included.
    pub fn swap_split(self, moved: Option<usize>) -> Outcome<Option<usize>> {
        let earlier = self.state()?.split.replace(moved);
        if earlier.is_some() != moved.is_some() {
            // SAFETY: see `new`.
            unsafe { (*self.fh).f_split_coll_in_use = moved.is_some() }
        }
        Ok(earlier)
    }
}
