//! Reading and writing a user's file at given offsets.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

#[cfg(not(linux_kernel))]
use libc::{pread, pwritev};
#[cfg(target_os = "linux")]
use libc::{pread64 as pread, pwritev64 as pwritev};
use memmap2::MmapMut;
use nix::errno::Errno;
#[cfg(target_os = "android")]
use {crate::sys::android::pwritev, libc::pread64 as pread};

use super::descriptor::above_stdio;
use super::process::page_size;
use super::{is_busy, retry};
use crate::sys::OutBuffer;
use crate::sys::region::Region;

pub const MAX_PIECES: usize = 256;

pub fn open(path: &Path, options: &OpenOptions) -> io::Result<File> {
    let open = |flags| options.clone().custom_flags(libc::O_NOCTTY | flags).open(path);
    above_stdio(|| match open(libc::O_NONBLOCK) {
        // Only a file with a lease on it answers so, and its holder has now been asked to let go.
        leased if is_busy(&leased) => open(0),
        opened => opened,
    })
}

pub fn duplicate(descriptor: i32) -> io::Result<File> {
    // SAFETY: any number may be tried, and the copy belongs to nobody else.
    let file = unsafe {
        File::from_raw_fd(Errno::result(libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3))?)
    };
    match file.read_at(&mut [], 0) {
        Err(error) if error.raw_os_error() == Some(libc::EBADF) => Err(error),
        _ => Ok(file),
    }
}

pub fn detach(file: File) -> io::Result<File> {
    Ok(file)
}

pub fn is_device(facts: &Metadata) -> bool {
    facts.file_type().is_char_device() || facts.file_type().is_block_device()
}

pub fn identity(_: &File, facts: &Metadata) -> io::Result<[u64; 2]> {
    Ok([facts.dev(), facts.ino()])
}

pub fn read_at(file: &File, mut into: OutBuffer<'_>, offset: u64) -> io::Result<usize> {
    match read_directly(file, into.skip(0), offset) {
        // A caller's descriptor may be `O_DIRECT`, and its flags are not ours to change.
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => read_pages(file, into, offset),
        result => result,
    }
}

fn read_directly(file: &File, mut into: OutBuffer<'_>, offset: u64) -> io::Result<usize> {
    // macOS refuses more, and Linux would read less anyway.
    let (start, len) = (into.as_mut_ptr().cast(), into.len().min(i32::MAX as usize - 1));
    // SAFETY: the kernel writes no more than `len` bytes.
    let read = || Errno::result(unsafe { pread(file.as_raw_fd(), start, len, offset as i64) });
    retry(read).map(|count| count as usize)
}

/// Reads whole pages of the file into whole pages of memory, and copies what is wanted.
fn read_pages(file: &File, mut into: OutBuffer<'_>, offset: u64) -> io::Result<usize> {
    const MOST: usize = 1 << 20;
    let unwanted = (offset % page_size() as u64) as usize;
    let len = (unwanted + into.len()).min(MOST).next_multiple_of(page_size());
    let mut pages = MmapMut::map_anon(len)?;
    let read = read_directly(file, pages.as_mut().into(), offset - unwanted as u64)?;
    Ok(into.fill_from(&pages[unwanted.min(read)..read]))
}

pub fn write_at(file: &File, from: &[u8], offset: u64) -> io::Result<usize> {
    retry(|| file.write_at(from, offset))
}

pub fn write_pieces(file: &File, region: &Region, pieces: &[Range<usize>], offset: u64) -> bool {
    let mut list = [libc::iovec { iov_base: std::ptr::null_mut(), iov_len: 0 }; MAX_PIECES];
    for (entry, piece) in list[..pieces.len()].iter_mut().zip(pieces) {
        let iov_base = region.at(piece.start, piece.len()).as_ptr().cast();
        *entry = libc::iovec { iov_base, iov_len: piece.len() };
    }
    // SAFETY: the kernel only reads the list, and ranges that lie in the region.
    let written =
        unsafe { pwritev(file.as_raw_fd(), list.as_ptr(), pieces.len() as i32, offset as i64) };
    usize::try_from(written) == Ok(pieces.iter().map(Range::len).sum())
}

pub fn check_close(file: &File) -> io::Result<()> {
    match nix::unistd::close(file.try_clone()?) {
        Err(Errno::EINTR) => Ok(()),
        result => Ok(result?),
    }
}
