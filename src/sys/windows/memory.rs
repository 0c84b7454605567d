//! The machine's memory.

use std::io;
use std::ops::Range;

use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

use crate::sys::region::Region;

pub(super) fn status() -> io::Result<MEMORYSTATUSEX> {
    let mut status =
        MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the call fills `status`.
    super::check(unsafe { GlobalMemoryStatusEx(&mut status) }).map(|()| status)
}

/// The bytes that memory and swap can still supply, if they are fewer than `needed`.
pub fn shortage(needed: u64) -> io::Result<Option<u64>> {
    Ok(Some(status()?.ullAvailPageFile).filter(|&free| free < needed))
}

/// Windows has nothing cheaper than a fault for each page.
pub fn prefault(_: &Region, _: Range<usize>) {}
