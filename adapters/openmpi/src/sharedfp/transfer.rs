//! One read or write: claiming its range, and moving its bytes.
//!
//! Ordered calls do without the host's collective I/O, which does not tell a rank how much it really
//! moved. Their ranges are disjoint, and each is one piece of the view.

use std::ffi::c_int;
use std::ptr;

use mapmoor::{Error, ErrorKind};

use super::code::{Code, Outcome, check};
use super::file::File;
use super::mirror::*;
use super::mpi::{ReadBuffer, WriteBuffer};
use super::{combine, direct, request};

pub struct Transfer<B> {
    pub file: File,
    pub buffer: B,
    pub count: c_int,
    pub datatype: Type,
    /// The size of the data in memory.
    pub bytes: u64,
    /// Where it starts in the view, once it has a place.
    pub position: u64,
}

impl<B: Buffer> Transfer<B> {
    /// Checks that the file allows it.
    ///
    /// # Safety
    /// The buffer holds `count` of `datatype`, and both stay valid until the bytes have moved.
    #[inline]
    pub unsafe fn new(file: File, buffer: B, count: c_int, datatype: Type) -> Outcome<Self> {
        let (mode, code) = B::FORBIDDEN;
        if file.fields().f_amode & mode != 0 {
            return Err(Code(code));
        }
        let mut size = 0;
        // SAFETY: the datatype is valid.
        check(unsafe { (file.mpi.PMPI_Type_size_x)(datatype, &mut size) })?;
        let bytes = (size as u64).saturating_mul(count as u64);
        Ok(Self { file, buffer, count, datatype, bytes, position: 0 })
    }

    #[inline]
    pub fn at(self, position: u64) -> Self {
        Self { position: self.file.view().align(position), ..self }
    }

    /// Places it at the pointer, which moves past it.
    #[inline]
    pub fn claim(self) -> Outcome<Self> {
        let position = self.file.pointer()?.advance(self.bytes)?;
        Ok(self.at(position))
    }

    /// Passes it to one of the host's `_at` functions.
    fn through<T>(
        &self,
        function: unsafe extern "C" fn(Handle, MPI_Offset, B, c_int, Type, *mut T) -> c_int,
        result: &mut T,
    ) -> Outcome {
        let &Self { file, position, buffer, count, datatype, .. } = self;
        let offset = (position / file.view().etype_size) as MPI_Offset;
        // SAFETY: see `new`.
        check(unsafe { function(file.handle(), offset, buffer, count, datatype, result) })
    }
}

/// A user's buffer, whose type says whether it is read into or written from.
pub trait Buffer: Copy {
    /// The mode in which a file refuses this, and the code for that.
    const FORBIDDEN: (c_int, c_int);

    /// Moves the bytes, and counts them in `moved` even if it fails.
    fn run(transfer: &Transfer<Self>, moved: &mut usize) -> Outcome;

    /// Places every rank's data in rank order, and does the same. Collective.
    fn run_ordered(transfer: Transfer<Self>, moved: &mut usize) -> Outcome;

    /// Starts to move the bytes.
    fn start(transfer: &Transfer<Self>) -> Outcome<Request>;
}

impl Buffer for ReadBuffer {
    const FORBIDDEN: (c_int, c_int) = (MPI_MODE_WRONLY, MPI_ERR_ACCESS);

    fn run(read: &Transfer<Self>, moved: &mut usize) -> Outcome {
        let mut status = Status::default();
        let outcome = read.through(read.file.mpi.mca_common_ompio_file_read_at, &mut status);
        *moved = status._ucount;
        outcome
    }

    fn run_ordered(read: Transfer<Self>, moved: &mut usize) -> Outcome {
        let position = read.file.pointer()?.advance_ordered(read.bytes)?;
        Self::run(&read.at(position), moved)
    }

    fn start(read: &Transfer<Self>) -> Outcome<Request> {
        // The host's nonblocking read never completes if it meets the end of the file.
        if read.bytes == 0 || read.position + read.bytes > read.file.end()? {
            return at_once(read);
        }
        let mut request = ptr::null_mut();
        read.through(read.file.mpi.mca_common_ompio_file_iread_at, &mut request).map(|()| request)
    }
}

impl Buffer for WriteBuffer {
    const FORBIDDEN: (c_int, c_int) = (MPI_MODE_RDONLY, MPI_ERR_READ_ONLY);

    #[inline]
    fn run(write: &Transfer<Self>, moved: &mut usize) -> Outcome {
        if let Some(outcome) = direct::write(write, moved) {
            return outcome;
        }
        let mut status = Status::default();
        let outcome = write.through(write.file.mpi.mca_common_ompio_file_write_at, &mut status);
        *moved = status._ucount;
        outcome?;
        // Open MPI 4.1 calls a refused write a success.
        if (*moved as u64) < write.bytes && (*moved as u64) < size_in_file(write)? {
            let (name, bytes) = (write.file.name(), write.bytes);
            let message = format!("cannot write {name:?}: {moved} of {bytes} bytes were written");
            return Err(Error::new(ErrorKind::Io, message).into());
        }
        Ok(())
    }

    fn run_ordered(write: Transfer<Self>, moved: &mut usize) -> Outcome {
        combine::write(write, moved)
    }

    fn start(write: &Transfer<Self>) -> Outcome<Request> {
        // The host crashes when its own nonblocking write is refused.
        at_once(write)
    }
}

fn at_once<B: Buffer>(transfer: &Transfer<B>) -> Outcome<Request> {
    let mut moved = 0;
    B::run(transfer, &mut moved)?;
    request::completed(transfer.file.mpi, moved)
}

fn size_in_file(write: &Transfer<WriteBuffer>) -> Outcome<u64> {
    let &Transfer { file, count, datatype, bytes, .. } = write;
    if file.view().blocks.is_empty() {
        return Ok(0);
    }
    if file.fields().f_flags & OMPIO_DATAREP_NATIVE != 0 {
        return Ok(bytes);
    }
    let (representation, mut size) = (c"external32".as_ptr(), 0);
    // SAFETY: the datatype is valid.
    check(unsafe {
        (file.mpi.PMPI_Pack_external_size)(representation, count, datatype, &mut size)
    })?;
    Ok(size as u64)
}
