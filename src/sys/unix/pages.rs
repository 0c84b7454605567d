//! Writable mappings, aligned for whatever huge pages are behind them.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::{io, ptr};

use nix::errno::Errno;

use super::process::page_size;
use super::retry;
use crate::sys::region::Region;

pub const PRIVATE_ZEROS: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

/// A mapping, which ends when this is dropped.
pub struct Pages {
    pub(in crate::sys) range: Range<usize>,
    pub(in crate::sys) reserved_size: Option<usize>,
}

impl Pages {
    pub fn of_file(file: &File, length: usize) -> io::Result<Self> {
        Self::aligned(length, alignment_for(length), libc::MAP_SHARED, file.as_raw_fd())
    }

    pub(in crate::sys) fn aligned(
        length: usize,
        alignment: usize,
        flags: c_int,
        fd: c_int,
    ) -> io::Result<Self> {
        let writable = libc::PROT_READ | libc::PROT_WRITE;
        let map = |at| Self::map(at, length, writable, flags, fd).map(|it| (it.range.start, it));
        map_aligned(length, alignment, map)
    }

    pub(in crate::sys) fn map(
        hint: usize,
        length: usize,
        access: c_int,
        flags: c_int,
        fd: c_int,
    ) -> io::Result<Self> {
        // SAFETY: without MAP_FIXED, a new mapping disturbs no other.
        let map =
            || Errno::result(unsafe { libc::mmap(pointer(hint), length, access, flags, fd, 0) });
        let start = retry(map)?.expose_provenance();
        Ok(Self { range: start..start + length, reserved_size: None })
    }

    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    pub fn reserved_size(&self) -> Option<usize> {
        self.reserved_size
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its owner has no more use for it.
        unsafe { libc::munmap(pointer(self.range.start), self.range.len()) };
    }
}

impl From<Pages> for Region {
    fn from(pages: Pages) -> Self {
        // SAFETY: all pages that leave this file are writable, and last until they are dropped.
        unsafe { Self::new(pointer(pages.range.start).cast(), pages.range.len(), true, pages) }
    }
}

/// The size of a transparent huge page: what one page of 8-byte table entries maps.
fn span() -> usize {
    page_size() / 8 * page_size()
}

/// How a shared mapping must be aligned to use whatever huge pages are behind it.
pub fn alignment_for(length: usize) -> usize {
    if length < span() { 1 } else { span() }
}

pub fn pointer(address: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}

/// Calls `map` with addresses to try, 0 for any, until the address that it gives is aligned.
///
/// MAP_FIXED over a placeholder would be shorter, but its failure leaves a gap that another thread
/// may take before the placeholder is unmapped.
pub fn map_aligned<T>(
    length: usize,
    alignment: usize,
    map: impl Fn(usize) -> io::Result<(usize, T)>,
) -> io::Result<T> {
    let mut hint = 0;
    for _ in 0..100 {
        let (start, mapping) = map(hint)?;
        if start % alignment == 0 {
            return Ok(mapping);
        }
        drop(mapping);
        hint = vacancy(length, alignment)?;
    }
    Err(Errno::ENOMEM.into())
}

/// An aligned address at which `length` bytes were free a moment ago.
fn vacancy(length: usize, alignment: usize) -> io::Result<usize> {
    let room = length.checked_add(alignment).ok_or(Errno::ENOMEM)?;
    let probe = Pages::map(0, room, libc::PROT_NONE, PRIVATE_ZEROS, -1)?;
    Ok(probe.range.start.next_multiple_of(alignment))
}
