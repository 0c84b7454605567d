//! The host's open file, for the length of one callback.

use std::ffi::{CStr, OsStr, c_int};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

use mapmoor_mpi::{Buffer, Communicator, Datatype, Library, Status};
use mapmoor_mpi_io::{
    Class, Direction, Disk, Failure, Host, Locking, Outcome, Payload, Shape, View,
};

use super::FRAMEWORK;
use super::mirror::*;
use super::mpi::Mpi;
use crate::mca;

/// It cannot outlive `'a`, which is the callback.
pub struct HostFile<'a> {
    fh: Handle,
    pub mpi: &'static Mpi,
    callback: PhantomData<&'a ()>,
}

/// Runs the body of a callback, and gives its code.
///
/// # Safety
/// `fh` is the file that the host passed to the callback. It calls one thread at a time for each.
#[inline]
pub unsafe fn call(fh: Handle, body: impl for<'a> FnOnce(&HostFile<'a>) -> Outcome) -> c_int {
    let run = || {
        let mpi = Mpi::get()?;
        let outcome = body(&HostFile { fh, mpi, callback: PhantomData });
        Ok(outcome.map_or_else(|failure| mpi.library.code(failure), |()| MPI_SUCCESS))
    };
    mca::guard(FRAMEWORK, run).unwrap_or(MPI_ERR_OTHER)
}

impl HostFile<'_> {
    /// The host changes them in its own calls, so this is not kept across one.
    #[inline]
    fn fields(&self) -> &ompio_file_t {
        // SAFETY: see `call`.
        unsafe { &*self.fh }
    }

    pub fn path(&self) -> &Path {
        // SAFETY: the host keeps the name until the file is closed.
        OsStr::from_bytes(unsafe { CStr::from_ptr(self.fields().f_filename) }.to_bytes()).as_ref()
    }

    pub fn mode(&self) -> c_int {
        self.fields().f_amode
    }

    #[inline]
    pub fn is_atomic(&self) -> bool {
        self.fields().f_atomicity != 0
    }

    /// Lends the file's own communicator.
    pub fn with_comm<T>(&self, borrower: impl FnOnce(&Communicator) -> T) -> T {
        // SAFETY: it lives as long as the file.
        borrower(&unsafe { Communicator::borrow(self.mpi.library, self.fields().f_comm as usize) })
    }

    /// Sends no message.
    pub fn spans_nodes(&self) -> Outcome<bool> {
        let (internal, mut group) = (&self.mpi.internal, 0);
        // SAFETY: the group is live between the first call and the last.
        unsafe {
            Library::check((internal.PMPI_Comm_group)(self.fields().f_comm, &mut group))?;
            let has_remote = (internal.ompi_group_have_remote_peers)(group);
            Library::check((internal.PMPI_Group_free)(&mut group)).map(|()| has_remote)
        }
    }

    /// The host's descriptor, if it reads and writes with plain system calls on that.
    ///
    /// # Safety
    /// The host has opened the file, and the result is dropped before it closes it.
    pub unsafe fn disk(&self) -> Option<Disk> {
        let fields = self.fields();
        let locking = match fields.f_flags {
            flags if flags & OMPIO_LOCK_ENTIRE_FILE != 0 => Locking::WholeFile,
            flags if flags & OMPIO_LOCK_NEVER != 0 => Locking::Unneeded,
            _ => Locking::Range,
        };
        // SAFETY: as above, and the host has chosen that component by now.
        unsafe {
            let is_posix =
                CStr::from_ptr((*fields.f_fbtl_component).mca_component_name.as_ptr()) == c"posix";
            is_posix
                .then(|| Disk::borrow(fields.fd, self.mpi.library.access(fields.f_amode), locking))
        }
    }

    /// The view's blocks, which repeat. Their bases are offsets.
    #[inline]
    fn blocks(&self) -> &[libc::iovec] {
        match self.fields().f_iov_count {
            0 => &[],
            // SAFETY: the host keeps that many blocks until the view changes.
            count => unsafe { slice::from_raw_parts(self.fields().f_decoded_iov, count as usize) },
        }
    }

    /// The size of an etype as the host counts it, which is in memory.
    #[inline]
    pub fn etype_size(&self) -> u64 {
        self.fields().f_etype_size.max(1) as u64
    }

    #[inline]
    pub fn view(&self) -> View {
        let fields = self.fields();
        let shape = match self.blocks() {
            [block] if block.iov_len as isize == fields.f_view_extent => {
                Shape::Solid(fields.f_disp as u64 + block.iov_base as u64)
            }
            _ if fields.f_view_size == 0 => Shape::Empty,
            _ => Shape::Holey,
        };
        if fields.f_flags & OMPIO_DATAREP_NATIVE != 0 || fields.f_etype.is_null() {
            return View { shape, etype_size: self.etype_size(), ..View::BYTES };
        }
        // SAFETY: the host keeps the etype until the view changes.
        unsafe { Datatype::new(self.mpi.library, fields.f_etype as usize) }.view(shape, true)
    }

    /// Whether a split call has begun. A file has one at a time, the host's own included.
    pub fn is_in_split(&self) -> bool {
        self.fields().f_split_coll_in_use
    }

    pub fn set_in_split(&self, is_in_split: bool) {
        // SAFETY: see `call`. Nothing borrows the fields between this type's methods.
        unsafe { (*self.fh).f_split_coll_in_use = is_in_split }
    }
}

impl<'a> Host for HostFile<'a> {
    type Data = Buffer<'a>;
    type Request = usize;

    fn size(&self) -> Outcome<u64> {
        let mut size = 0;
        // SAFETY: the file is open.
        Library::check(unsafe {
            (self.mpi.internal.mca_common_ompio_file_get_size)(self.fh, &mut size)
        })?;
        Ok(size as u64)
    }

    fn byte_offset(&self, index: u64) -> Outcome<u64> {
        let (fields, position) = (self.fields(), index.saturating_mul(self.etype_size()));
        let tile = fields.f_view_size.max(1) as u64;
        let start = (position / tile).saturating_mul(fields.f_view_extent as u64);
        let mut rest = position % tile;
        let block = self.blocks().iter().find(|block| {
            rest.checked_sub(block.iov_len as u64).map(|after| rest = after).is_none()
        });
        let base = block.ok_or(Class::Other)?.iov_base as u64;
        Ok(start.saturating_add(fields.f_disp as u64 + base + rest))
    }

    /// The host keeps its individual pointer from components.
    fn position(&self) -> Outcome<u64> {
        Err(Class::Other.into())
    }

    fn seek(&self, _: u64) -> Outcome {
        Err(Class::Other.into())
    }

    fn transfer(
        &self,
        way: Direction,
        index: u64,
        payload: Payload<'_, Buffer<'a>>,
    ) -> Outcome<u64> {
        let (library, internal, mut status) =
            (self.mpi.library, &self.mpi.internal, Status::default());
        let function = match way {
            Direction::Read => internal.mca_common_ompio_file_read_at,
            Direction::Write => internal.mca_common_ompio_file_write_at,
        };
        // SAFETY: the file is open, and the payload is valid for this way.
        Buffer::lend(library, payload, |address, count, datatype| unsafe {
            Library::check(function(self.fh, index as i64, address, count, datatype, &mut status))
        })?;
        Ok(library.bytes_in(&status))
    }

    fn start_read(&self, index: u64, data: &Buffer<'a>) -> Outcome<usize> {
        let (library, start) = (self.mpi.library, self.mpi.internal.mca_common_ompio_file_iread_at);
        // SAFETY: the file is open, and the program keeps the buffer until the request is complete.
        Buffer::lend(library, Payload::Data(data), |address, count, datatype| unsafe {
            let start = |request| start(self.fh, index as i64, address, count, datatype, request);
            library.with_handle(0, start).map_err(Failure::Host)
        })
    }
}
