//! Writing plain bytes with the very system calls that the host would end up making, minus the
//! allocations and conversions on its way there.

use std::ffi::c_int;
use std::{io, mem};

use mapmoor::Error;

use super::code::Outcome;
use super::file::File;
use super::mirror::*;
use super::mpi::WriteBuffer;
use super::transfer::Transfer;

/// Gives `None`, with nothing written, if this write needs the host.
#[inline]
pub fn write(write: &Transfer<WriteBuffer>, moved: &mut usize) -> Option<Outcome> {
    let start = view_start(write.file).filter(|_| is_solid(write))?.checked_add(write.position)?;
    match put(write.file, start, write.buffer, write.bytes.try_into().ok()?, moved)? {
        Ok(()) => Some(Ok(())),
        // The buffer may be in a GPU, which the host can reach.
        Err(error) if error.raw_os_error() == Some(libc::EFAULT) && *moved == 0 => None,
        Err(error) => {
            let (name, bytes) = (write.file.name(), write.bytes);
            let _ = mapmoor::settings::log(format_args!(
                "sharedfp: cannot write {name:?}: {moved} of {bytes} bytes were written at {start}"
            ));
            Some(Err(Error::from(error).into()))
        }
    }
}

/// Where the view starts in the file, if the host stores data there in one piece, as it is.
#[inline]
pub fn view_start(file: File) -> Option<u64> {
    let fields = file.fields();
    let is_plain = file.state().ok()?.is_posix
        && fields.f_atomicity == 0
        && fields.f_flags & (OMPIO_DATAREP_NATIVE | OMPIO_LOCK_ENTIRE_FILE) == OMPIO_DATAREP_NATIVE;
    file.view().start_if_solid().filter(|_| is_plain)
}

/// Writes under the lock that the host would take. Gives `None` if it could not begin.
#[inline]
pub fn put(
    file: File,
    start: u64,
    from: WriteBuffer,
    len: usize,
    moved: &mut usize,
) -> Option<io::Result<()>> {
    let end = start.checked_add(len as u64)?.try_into().ok()?;
    let range = Range { fd: file.fields().fd, start: start as libc::off_t, end };
    let needs_lock = file.fields().f_flags & OMPIO_LOCK_NEVER == 0 && len > 0;
    if needs_lock {
        range.lock(libc::F_SETLKW, libc::F_WRLCK).ok()?;
    }
    let written = range.fill(from, moved);
    if needs_lock {
        let _ = range.lock(libc::F_SETLK, libc::F_UNLCK);
    }
    Some(written)
}

/// Whether the data is one run of bytes. A derived type can have no holes and still reorder them.
#[inline]
fn is_solid(write: &Transfer<WriteBuffer>) -> bool {
    let (mpi, datatype) = (write.file.mpi, write.datatype);
    let ([mut ints, mut addresses, mut types, mut kind], [mut lower, mut extent]) =
        ([-1; 4], [0; 2]);
    // SAFETY: the datatype is valid, and the rest is writable.
    unsafe {
        (mpi.PMPI_Type_get_envelope)(datatype, &mut ints, &mut addresses, &mut types, &mut kind);
        (mpi.PMPI_Type_get_extent)(datatype, &mut lower, &mut extent);
    }
    kind == MPI_COMBINER_NAMED && extent as u64 * write.count as u64 == write.bytes
}

struct Range {
    fd: c_int,
    start: libc::off_t,
    end: libc::off_t,
}

impl Range {
    fn lock(&self, command: c_int, kind: c_int) -> io::Result<()> {
        // SAFETY: all zeros is a lock, counted from the start of the file.
        let mut lock: libc::flock = unsafe { mem::zeroed() };
        (lock.l_type, lock.l_start, lock.l_len) = (kind as _, self.start, self.end - self.start);
        // SAFETY: these commands only read the lock.
        retry(|| unsafe { libc::fcntl(self.fd, command, &lock) } as isize).map(drop)
    }

    #[inline]
    fn fill(&self, from: WriteBuffer, moved: &mut usize) -> io::Result<()> {
        let len = (self.end - self.start) as usize;
        while *moved < len {
            let (from, at) = (from.wrapping_byte_add(*moved), self.start + *moved as libc::off_t);
            // SAFETY: the kernel only reads the buffer, and checks its address.
            match retry(|| unsafe { libc::pwrite(self.fd, from, len - *moved, at) })? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => *moved += written,
            }
        }
        Ok(())
    }
}

#[inline]
fn retry(call: impl Fn() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
