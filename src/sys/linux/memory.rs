//! The machine's memory.

use std::ops::Range;
use std::{fs, io};

use crate::sys::region::Region;

/// The bytes that memory and swap can still supply, if they are fewer than `needed`.
pub fn shortage(needed: u64) -> io::Result<Option<u64>> {
    // Free memory is quick to ask for. Only when it is short do the caches have to be counted.
    if needed <= nix::sys::sysinfo::sysinfo()?.ram_unused() {
        return Ok(None);
    }
    let table = fs::read_to_string("/proc/meminfo")?;
    let kibibytes = table.lines().filter_map(|line| {
        let value =
            line.strip_prefix("MemAvailable:").or_else(|| line.strip_prefix("SwapFree:"))?;
        value.trim_end_matches("kB").trim().parse::<u64>().ok()
    });
    Ok(Some(kibibytes.fold(0, u64::saturating_add).saturating_mul(1024))
        .filter(|&free| free < needed))
}

/// Enters pages of a region in this process's page table now, which is cheaper than a fault each.
/// The range starts on a page.
pub fn prefault(region: &Region, range: Range<usize>) {
    // For shared memory this takes missing pages too, and maps them writable.
    const MADV_POPULATE_READ: i32 = 22;
    let start = region.at(range.start, range.len());
    // SAFETY: this advice changes no byte. Where it is refused, the pages come by faults.
    unsafe { libc::madvise(start.as_ptr().cast(), range.len(), MADV_POPULATE_READ) };
}
