//! The machine's memory.

use std::ops::Range;

use nix::errno::Errno;
use nix::sys::resource::Resource;

use crate::sys::region::Region;
use crate::sys::unix::process::{limit, page_size};

/// The machine's memory, if that is less than `needed`. Swap grows on demand, so no figure says
/// what is free.
pub fn shortage(needed: u64) -> Option<u64> {
    // SAFETY: `sysconf` has no preconditions.
    let pages = Errno::result(unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }).ok()?;
    Some(pages as u64 * page_size() as u64).filter(|&all| all < needed)
}

/// macOS has no `mlockall`.
pub fn mapping_limit() -> Option<u64> {
    limit(Resource::RLIMIT_AS)
}

/// macOS has nothing cheaper than a fault for each page.
pub fn prefault(_: &Region, _: Range<usize>) {}
