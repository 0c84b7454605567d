//! Read-only mappings of files, and which of their pages are in memory.

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{Mmap, MmapOptions, UncheckedAdvice};
use nix::errno::Errno;

use super::retry;
use crate::units::Bytes;

pub const LOCKS_NEST: bool = cfg!(target_vendor = "apple");

pub unsafe fn map(file: &File, offset: u64, size: usize) -> io::Result<Mmap> {
    let mut options = MmapOptions::new();
    options.offset(offset).len(size);
    // Apple's kernel copies the pages of a private mapping when it locks them. Elsewhere, some FUSE
    // file systems refuse a shared one.
    let is_shared = cfg!(target_vendor = "apple");
    // SAFETY: the caller promises that the bytes do not change.
    unsafe { if is_shared { options.map(file) } else { options.map_copy_read_only(file) } }
}

// This needs Linux 5.14.
pub fn read_in(_file: &File, _offset: u64, _size: usize) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: the bytes are never borrowed.
    return unsafe { map(_file, _offset, _size) }.and_then(|map| {
        // Only a hint: one read and one page table entry then serve the whole range.
        let _ = map.advise(memmap2::Advice::HugePage);
        map.advise(memmap2::Advice::PopulateRead)
    });
    #[cfg(not(target_os = "linux"))]
    return Err(io::ErrorKind::Unsupported.into());
}

pub fn evict(map: &Mmap, pages: Range<usize>) {
    // SAFETY: nothing was written to these pages, so the file gives the same bytes again.
    let _ =
        unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, pages.start, pages.len()) };
}

pub fn lock(pages: &[u8]) -> io::Result<()> {
    // SAFETY: the range is mapped, and locking does not change it.
    retry(|| Errno::result(unsafe { libc::mlock(pages.as_ptr().cast(), pages.len()) })).map(drop)
}

pub fn unlock(pages: &[u8]) {
    // SAFETY: the range is mapped, and unlocking does not change it.
    unsafe { libc::munlock(pages.as_ptr().cast(), pages.len()) };
}

pub fn lock_advice() -> String {
    let mut limits = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the call fills `limits`. `nix` lacks this limit on macOS.
    unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limits) };
    match limits.rlim_cur {
        #[allow(clippy::useless_conversion, reason = "the limit has 32 bits on some targets")]
        limit if limit != libc::RLIM_INFINITY => format!(
            "RLIMIT_MEMLOCK allows {} in all: raise it (ulimit -l), or use a mode that need not lock",
            Bytes(limit.into())
        ),
        _ => "RLIMIT_MEMLOCK is unlimited: free some buffers, or use a mode that need not lock"
            .into(),
    }
}
