//! Reading and writing a user's file at given offsets.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::retry;
use crate::sys::region::Region;

pub const MAX_PIECES: usize = 256;

/// Opens a file without waiting for the other end, should it be a FIFO.
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// Whether a file is a device, such as `/dev/null`, which benchmarks write to.
pub fn is_device(facts: &Metadata) -> bool {
    facts.file_type().is_char_device() || facts.file_type().is_block_device()
}

/// What tells an open file from all others.
pub fn identity(_: &File, facts: &Metadata) -> io::Result<[u64; 2]> {
    Ok([facts.dev(), facts.ino()])
}

pub fn read_at(file: &File, into: &mut [u8], offset: u64) -> io::Result<usize> {
    retry(|| file.read_at(into, offset))
}

pub fn write_at(file: &File, from: &[u8], offset: u64) -> io::Result<usize> {
    retry(|| file.write_at(from, offset))
}

/// Writes up to [`MAX_PIECES`] ranges of a region one after another, with one call and no copy. Says
/// whether all of it was written.
pub fn write_pieces(
    file: &File,
    region: &Region,
    pieces: &mut dyn Iterator<Item = (usize, usize)>,
    offset: u64,
) -> bool {
    #[cfg(not(linux_kernel))]
    use libc::pwritev;
    #[cfg(linux_kernel)]
    use libc::pwritev64 as pwritev;

    let mut list = [libc::iovec { iov_base: std::ptr::null_mut(), iov_len: 0 }; MAX_PIECES];
    let (mut count, mut total) = (0, 0);
    for (entry, (start, len)) in list.iter_mut().zip(pieces) {
        *entry = libc::iovec { iov_base: region.at(start, len).as_ptr().cast(), iov_len: len };
        (count, total) = (count + 1, total + len);
    }
    // SAFETY: the kernel only reads the list, and ranges that lie in the region.
    unsafe { pwritev(file.as_raw_fd(), list.as_ptr(), count, offset as i64) == total as isize }
}

/// Reports a write error that the file system holds back until a close, as NFS does.
pub fn settle(file: &File) -> io::Result<()> {
    match nix::unistd::close(file.try_clone()?) {
        Err(nix::Error::EINTR) => Ok(()),
        result => Ok(result?),
    }
}

/// Has `handler` run at a normal exit, or when this library is unloaded.
pub fn at_exit(handler: extern "C" fn()) -> io::Result<()> {
    // SAFETY: the C library runs the handler no later than it unloads its code.
    let failed = unsafe { libc::atexit(handler) } != 0;
    if failed { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(()) }
}
