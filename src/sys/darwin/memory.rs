//! The machine's memory.

use std::io;
use std::ops::Range;

use nix::errno::Errno;

use crate::sys::process::page_size;
use crate::sys::region::Region;

/// The machine's memory, if that is less than `needed`. Swap grows on demand, so no figure says
/// what is free.
pub fn shortage(needed: u64) -> io::Result<Option<u64>> {
    // SAFETY: `sysconf` has no preconditions.
    let pages = Errno::result(unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) })?;
    Ok(Some(pages as u64 * page_size() as u64).filter(|&all| all < needed))
}

/// macOS has nothing cheaper than a fault for each page.
pub fn prefault(_: &Region, _: Range<usize>) {}
