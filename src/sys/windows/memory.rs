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

/// Windows accounts for memory when it is mapped, and refuses it then.
pub fn shortage(_needed: u64) -> Option<u64> {
    None
}

pub fn mapping_limit() -> Option<u64> {
    None
}

/// Windows has nothing cheaper than a fault for each page.
pub fn prefault(_: &Region, _: Range<usize>) {}
