//! Small pages in place of huge ones, and asking which are present.

use std::io;
use std::ops::Range;
use std::path::Path;

use nix::errno::Errno;

use crate::sys::huge_types::Residency;
use crate::sys::process::page_size;
pub use crate::sys::unix::pages::Pages;
use crate::sys::unix::pages::{PRIVATE_ZEROS, pointer};
use crate::sys::unsupported;

impl Pages {
    pub fn reserved(
        _length: usize,
        _alignment: usize,
        _page_size: usize,
        _mount: Option<&Path>,
    ) -> io::Result<Self> {
        Err(unsupported("a huge page"))
    }

    /// Maps small pages.
    pub fn ordinary(length: usize, alignment: usize) -> io::Result<Self> {
        Self::aligned(length, alignment, PRIVATE_ZEROS, -1)
    }

    pub fn bind(&self, node: u32) -> io::Result<()> {
        if node == 0 { Ok(()) } else { Err(io::ErrorKind::InvalidInput.into()) }
    }

    pub fn extend(&mut self, _length: usize, _alignment: usize) -> io::Result<()> {
        Err(unsupported("making a mapping longer"))
    }

    pub fn populate(&mut self, page_size: usize) -> io::Result<()> {
        // SAFETY: the memory is ours, writable, and still all zeros.
        self.range()
            .step_by(page_size)
            .for_each(|at| unsafe { pointer(at).cast::<u8>().write_volatile(0) });
        Ok(())
    }
}

/// No page comes from a pool that could be empty.
pub fn touch(_address: usize) -> io::Result<()> {
    Ok(())
}

pub fn populate(_: Range<usize>) -> io::Result<()> {
    Err(unsupported("making a mapping longer"))
}

pub fn collapse(_: Range<usize>) -> io::Result<()> {
    Err(unsupported("a huge page"))
}

pub fn can_fence_threads() -> bool {
    false
}

pub fn fence_threads() -> io::Result<()> {
    Err(unsupported("a fence in other threads"))
}

pub unsafe fn wipe_at_fork(_: Range<usize>) -> io::Result<()> {
    Err(unsupported("wiping memory at a fork"))
}

/// Looks for a present page.
pub fn residency(range: Range<usize>) -> io::Result<Residency> {
    let start = range.start / page_size() * page_size();
    let mut pages = vec![0; (range.end - start).div_ceil(page_size())];
    // SAFETY: the kernel checks the range, and writes one byte for each page.
    Errno::result(unsafe { libc::mincore(pointer(start), range.end - start, pages.as_mut_ptr()) })?;
    Ok(Residency { small: pages.iter().any(|page| page & 1 != 0), huge: false })
}
