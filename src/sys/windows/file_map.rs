//! Read-only mappings of files, and which of their pages are in memory.

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{Mmap, MmapOptions};
use windows_sys::Win32::System::Memory::{VirtualLock, VirtualUnlock};

pub const LOCKS_NEST: bool = false;

pub unsafe fn map(file: &File, offset: u64, size: usize) -> io::Result<Mmap> {
    // SAFETY: the caller promises that the bytes do not change.
    unsafe { MmapOptions::new().offset(offset).len(size).map(file) }
}

/// Windows cannot put a file in the cache without mapping or copying it, so callers copy.
pub fn read_in(_file: &File, _offset: u64, _size: usize) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn evict(map: &Mmap, pages: Range<usize>) {
    // This is the documented effect of unlocking pages that are not locked.
    unlock(&map[pages]);
}

pub fn lock(pages: &[u8]) -> io::Result<()> {
    // SAFETY: the range is mapped, and locking does not change it.
    match unsafe { VirtualLock(pages.as_ptr().cast(), pages.len()) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub fn unlock(pages: &[u8]) {
    // SAFETY: the range is mapped, and unlocking does not change it.
    unsafe { VirtualUnlock(pages.as_ptr().cast(), pages.len()) };
}

pub fn lock_advice() -> String {
    "raise the minimum working set (SetProcessWorkingSetSize), or use a mode that need not lock"
        .into()
}
